//go:build containers

package containers_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func version(t *testing.T, p *harness.Provider, function string) string {
	t.Helper()
	return p.Do(t, "GET", "/function/"+function+"/read?path=/version", "").Body
}

// awaitOurTags waits until the providers hold that many images for a function.
func awaitOurTags(t *testing.T, function string, count int) {
	t.Helper()
	harness.Eventually(t, func() error {
		// Podman's listing fails if a provider removes an image meanwhile, so a failed listing is repeated.
		tags, err := tryEngine("images", "--format={{.Repository}}:{{.Tag}}")
		if err != nil {
			return err
		}
		tags = slices.DeleteFunc(tags, func(tag string) bool {
			return !strings.Contains(tag, "/openfaas-fn/"+function+":")
		})
		if len(tags) != count {
			return fmt.Errorf("its tags are %v", tags)
		}
		return nil
	})
}

func TestImageThatCannotBeRunIsNamed(t *testing.T) {
	p := start(t, t.TempDir())
	d := p.Function("absent")
	d.Image = "localhost/UPPER:1" // The engine refuses the name without asking any registry.
	p.MustDeploy(t, d)
	p.AwaitStatus(t, "absent", "its image cannot be pulled", "lowercase")
}

// Pruning does to a rebuilt image what Docker's containerd store does by itself.
func TestPreviousVersionOutlivesARebuildAPruneAndARestart(t *testing.T) {
	dir := t.TempDir()
	p := start(t, dir)
	d := p.Function("rebuilt")
	d.Image = build(t, "localhost/rebuilt:1", "good")
	_, err := p.Deploy(t.Context(), d)
	harness.Must(t, err)
	p.AwaitReady(t, "rebuilt", 1)
	p.Signal(syscall.SIGTERM)

	build(t, d.Image, "broken", "ENV TESTFN_FLAGS=-crash")
	runEngine(t, "image", "prune", "--force")
	p = start(t, dir)
	p.AwaitReady(t, "rebuilt", 1)
	p.MustUpdate(t, d)
	p.AwaitStatus(t, "rebuilt", "the previous one runs in its place")
	p.Do(t, "POST", "/function/rebuilt?exit=1", "x")
	p.AwaitStatus(t, "rebuilt", "1 of 1 replicas ready", "restart 1 of")
	if got := version(t, p.Provider, "rebuilt"); got != "good" {
		t.Errorf("the previous version is %q", got)
	}

	build(t, d.Image, "mended")
	p.MustUpdate(t, d)
	harness.Eventually(t, func() error { return harness.Contains(version(t, p.Provider, "rebuilt"), "mended") })
	awaitOurTags(t, "rebuilt", 1)

	// A new function of the same name starts afresh.
	harness.Must(t, p.DeleteFunction(t.Context(), "rebuilt", ""))
	awaitOurTags(t, "rebuilt", 0)
	runEngine(t, "image", "inspect", d.Image) // The user's own name stays.
}

func TestFunctionsOfOneImageStartTogether(t *testing.T) {
	p := start(t, t.TempDir())
	names := strings.Fields("one two three four five six")
	for _, name := range names {
		p.MustDeploy(t, p.Function(name))
	}
	for _, name := range names {
		p.Call(t, name)
		awaitOurTags(t, name, 1)
	}
}

func TestRegistry(t *testing.T) {
	registry := harness.StartRegistry(t, "127.0.0.1:5000", binaries.Function)
	p := start(t, t.TempDir()).Provider
	suite.Registry(t, p, registry, func(*types.FunctionDeployment) {
		runEngine(t, "login", "--username", registry.User, "--password", registry.Password, registry.Address)
	})

	// What has been built here since the last push runs, and keeps its name.
	d := p.Function("unpushed")
	d.Image = build(t, registry.Push(t, "unpushed", "1", "pushed"), "built here")
	built := runEngine(t, "image", "inspect", "--format={{.Id}}", d.Image)
	p.MustDeploy(t, d)
	if got := version(t, p, "unpushed"); got != "built here" {
		t.Errorf("it runs the version %q", got)
	}
	if named := runEngine(t, "image", "inspect", "--format={{.Id}}", d.Image); !slices.Equal(named, built) {
		t.Errorf("its name has moved from %s to %s", built, named)
	}
	if engine == "podman" {
		// Podman gives a build a digest, so only the dates tell.
		p.AwaitStatus(t, "unpushed", "1 of 1 replicas ready", "newer than the registry's")
	}
	awaitOurTags(t, "unpushed", 1)
}
