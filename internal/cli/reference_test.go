package cli

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	diffs "github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
)

const referencePath = "../../docs/reference.md"

var update = flag.Bool("update", false, "write the reference's list of flags anew")

func read(t *testing.T, patterns ...string) string {
	t.Helper()
	var text strings.Builder
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			text.Write(data)
		}
	}
	return text.String()
}

// section gives the text under one heading of the reference.
func section(t *testing.T, heading string) string {
	_, rest, _ := strings.Cut(read(t, referencePath), "\n## "+heading+"\n")
	text, _, _ := strings.Cut(rest, "\n## ")
	return text
}

// found lists what the first group of a pattern matches, once each.
func found(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestReferenceListsEveryFlag(t *testing.T) {
	for _, variable := range []string{"port", "function_namespace", "secret_mount_path", "set_nonroot_user"} {
		t.Setenv(variable, "")
	}
	commands := map[[2]string][]string{}
	for left := newRoot().Commands(); len(left) > 0; left = left[1:] {
		command := left[0]
		left = append(slices.Clip(left), command.Commands()...)
		command.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if command.Hidden || f.Hidden {
				return
			}
			_, usage := pflag.UnquoteUsage(f)
			if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
				usage += " (default " + f.DefValue + ")"
			}
			row := [2]string{f.Name, strings.NewReplacer("|", `\|`, "<", `\<`).Replace(usage)}
			commands[row] = append(commands[row], "`"+strings.TrimPrefix(command.CommandPath(), "faas-slice ")+"`")
		})
	}
	table := "\n| Flag | Of | Meaning |\n|---|---|---|\n"
	for _, row := range slices.SortedFunc(maps.Keys(commands), func(a, b [2]string) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) }) {
		table += fmt.Sprintf("| `--%s` | %s | %s |\n", row[0], strings.Join(commands[row], ", "), row[1])
	}
	if before, _, _ := strings.Cut(read(t, referencePath), "\n## Flags\n"); *update {
		if err := os.WriteFile(referencePath, []byte(before+"\n## Flags\n"+table), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := diffs.Diff(table, section(t, "Flags")); diff != "" {
		t.Errorf("run go test ./internal/cli -update:\n%s", diff)
	}
}

func TestReferenceGivesTheLimitsAsTheyAre(t *testing.T) {
	rows := regexp.MustCompile("\\| `--([\\w-]+)` \\| (\\d[^|]*) \\|").FindAllStringSubmatch(section(t, "Limits"), -1)
	for _, row := range rows {
		written := strings.NewReplacer(",", "", " min", "m", " s", "s").Replace(row[2])
		if mebibytes := 0; strings.HasSuffix(written, " MiB") {
			_, _ = fmt.Sscan(written, &mebibytes)
			written = fmt.Sprint(mebibytes << 20)
		} else if duration, err := time.ParseDuration(written); err == nil {
			written = duration.String()
		}
		if f := newLocal().Flags().Lookup(row[1]); f == nil || f.DefValue != written {
			t.Errorf("--%s is said to be %s, and is %+v", row[1], row[2], f)
		}
	}
	// The defaults of --park-memory and --memory-limit are no numbers.
	if want := strings.Count(section(t, "Limits"), "| `--") - 2; len(rows) != want {
		t.Errorf("%d of %d limits could be read", len(rows), want)
	}
}

func TestReferenceListsEveryKeyAndMetric(t *testing.T) {
	const key = `((?:faas-slice|kubeshare)/[\w-]+)`
	// The last two are those of a profile's copies, which no user writes.
	written := found("`"+key+"`", section(t, "Settings of a function")+section(t, "Status")+"`faas-slice/copy-of` `faas-slice/copy-until`")
	if diff := diffs.Diff(found(`= "`+key+`"`, read(t, "../model/function/*.go", "../../pkg/slice/*.go")), written); diff != "" || len(written) == 0 {
		t.Errorf("keys, -source +reference:\n%s", diff)
	}

	firstCells := strings.Join(found(`(?m)^\| ([^|]*) \|`, section(t, "Metrics")), " ")
	defined := found(`(?:describe\("|Name: +"faas_slice_)(\w+)`, read(t, "../observe/metrics/*.go"))
	if diff := diffs.Diff(defined, found("`(\\w+)`", firstCells)); diff != "" || len(defined) == 0 {
		t.Errorf("metrics, -source +reference:\n%s", diff)
	}
	if diff := diffs.Diff(found(`"(gateway_\w+)"`, read(t, "../observe/metrics/*.go")), found("`(gateway_\\w+)`", section(t, "Metrics"))); diff != "" {
		t.Errorf("the gateway's metrics, -source +reference:\n%s", diff)
	}
}
