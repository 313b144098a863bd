//go:build dist

package dist_test

import (
	"debug/buildinfo"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestDistOfATag(t *testing.T) {
	t.Parallel()
	const archive, chart = "faas-slice-1.2.3-linux-" + runtime.GOARCH + ".tar.gz", "faas-slice-1.2.3.tgz"
	repository, commit := newRepository(t)
	run(t, repository, "git", "tag", "v1.2.3")
	run(t, repository, "make", "dist")
	dist, prefix := filepath.Join(repository, "dist"), t.TempDir()
	run(t, dist, "tar", "-xzf", archive, "-C", prefix, "--strip-components", "1", "--no-overwrite-dir")
	binary := filepath.Join(prefix, "bin/faas-slice")

	t.Run("Version", func(t *testing.T) { checkVersion(t, binary, "v1.2.3", commit) })
	t.Run("Demo", func(t *testing.T) { checkDemo(t, binary) })
	t.Run("Notices", func(t *testing.T) { checkNotices(t, prefix) })
	t.Run("Completions", func(t *testing.T) { checkCompletions(t, prefix) })
	t.Run("Unit", func(t *testing.T) { checkUnit(t, prefix) })
	t.Run("Checksums", func(t *testing.T) {
		harness.Must(t, harness.Contains(run(t, dist, "sha256sum", "--check", "--strict", "SHA256SUMS"), archive+": OK", chart+": OK"))
	})
	t.Run("Chart", func(t *testing.T) {
		helm := func(verb ...string) string {
			return run(t, repository, slices.Concat([]string{"scripts/with", "helm", "helm"}, verb, []string{"dist/" + chart})...)
		}
		harness.Must(t, harness.Contains(helm("show", "chart"), "appVersion: v1.2.3", "\nversion: 1.2.3"))
		harness.Must(t, harness.Contains(helm("template"), `image: "faas-slice:v1.2.3"`, "kind: CustomResourceDefinition"))
	})
	t.Run("SameBytesFromAShallowClone", func(t *testing.T) {
		clone := t.TempDir()
		run(t, clone, "sh", "-c", `umask 077 && git clone --quiet --depth 1 "file://$0" . && make dist`, repository)
		if first, second := read(t, dist, "SHA256SUMS"), read(t, clone, "dist/SHA256SUMS"); first != second {
			t.Errorf("one build gave\n%sand the other\n%s", first, second)
		}
	})
}

// checkNotices wants a licence for every module that the binary says it holds.
func checkNotices(t *testing.T, prefix string) {
	doc := filepath.Join(prefix, "share/doc/faas-slice")
	harness.Must(t, harness.Contains(read(t, doc, "LICENSE"), read(t, checkout, "LICENSE")))
	harness.Must(t, harness.Contains(read(t, doc, "docs/local.md"), read(t, checkout, "docs/local.md")))
	harness.Must(t, harness.Contains(read(t, doc, "third-party/go/LICENSE"), "The Go Authors"))
	harness.Must(t, harness.Contains(read(t, doc, "third-party/github.com/NVIDIA/go-nvml/pkg/nvml/NOTICE"), "NVIDIA MAKES NO REPRESENTATION"))

	var licences []string
	harness.Must(t, fs.WalkDir(os.DirFS(filepath.Join(doc, "third-party")), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(strings.ToLower(filepath.Base(path)), "licen") {
			licences = append(licences, path)
		}
		return err
	}))
	info, err := buildinfo.ReadFile(filepath.Join(prefix, "bin/faas-slice"))
	if err != nil || len(info.Deps) == 0 {
		t.Fatalf("the binary names no module: %v", err)
	}
	for _, dep := range info.Deps {
		if !slices.ContainsFunc(licences, func(path string) bool { return strings.HasPrefix(path, dep.Path+"/") }) {
			t.Errorf("no licence for %s", dep.Path)
		}
	}
}

func checkCompletions(t *testing.T, prefix string) {
	for path, registration := range map[string]string{
		"bash-completion/completions/faas-slice":    "-F __start_faas-slice faas-slice",
		"zsh/site-functions/_faas-slice":            "#compdef faas-slice",
		"fish/vendor_completions.d/faas-slice.fish": "complete -c faas-slice",
	} {
		harness.Must(t, harness.Contains(read(t, prefix, "share", path), registration))
	}
	// Each of them asks the binary in this way.
	harness.Must(t, harness.Contains(run(t, prefix, "bin/faas-slice", "__complete", "local", "--sim"), "--simulate-gpus"))
}

func checkUnit(t *testing.T, prefix string) {
	unit := strings.ReplaceAll(read(t, prefix, "lib/systemd/system/faas-slice.service"), "/usr/local", prefix)
	setting := func(key string) string {
		match := regexp.MustCompile(`(?m)^` + key + `=(.*)$`).FindStringSubmatch(unit)
		if match == nil {
			t.Fatalf("the unit sets no %s", key)
		}
		return match[1]
	}
	if mode := setting("KillMode"); mode != "mixed" {
		t.Errorf("with KillMode=%s, systemd does not leave it to the provider to end the replicas", mode)
	}
	harness.Must(t, harness.Contains(setting("Type")+setting("WatchdogSec")+setting("ExecReload"), "notify", "-HUP $MAINPID"))
	limit, err := time.ParseDuration(strings.Replace(setting("TimeoutStopSec"), "min", "m", 1))
	if calls := function.DefaultLimits().CallTimeout; err != nil || limit <= calls {
		t.Errorf("systemd waits %s (%v), and open calls may take %s", limit, err, calls)
	}
	// An unknown flag fails even before --help.
	help := run(t, "/", strings.Fields(strings.Replace(setting("ExecStart"), "$FAAS_SLICE_FLAGS", "--help", 1))...)
	harness.Must(t, harness.Contains(help, "faas-slice local [flags]"))

	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("the rest needs systemd-analyze")
	}
	path := filepath.Join(t.TempDir(), "faas-slice.service")
	write(t, path, unit, 0o644)
	// A setting that it cannot read is only a warning, which names the unit.
	if output, err := command(t, "/", "systemd-analyze", "verify", path).CombinedOutput(); err != nil || strings.Contains(string(output), "faas-slice.service") {
		t.Errorf("systemd-analyze ended with %v:\n%s", err, output)
	}
}
