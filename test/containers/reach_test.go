//go:build containers

package containers_test

import (
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

// In a PID namespace of its own, the provider sees as little of its containers as it does under Docker Desktop.
func TestContainerWhoseProcessesAreHiddenIsServed(t *testing.T) {
	if engine != "docker" || !asRoot {
		t.Skip("it takes root, and an engine whose daemon stays outside the namespace")
	}
	blind := binaries
	blind.Namespaces = syscall.CLONE_NEWPID | syscall.CLONE_NEWNS
	blind.Provider = script(t, `mount --make-rprivate / && mount -t proc proc /proc && exec '`+binaries.Provider+`' "$@"`)
	p := startWith(t, blind, t.TempDir())

	// The first container is how the provider finds out.
	p.MustDeploy(t, p.Function("first", "kubeshare/gpu_request=0.25"))
	p.AwaitStatus(t, "first", "0 of 1 replicas ready", "could not be taken off MPS safely", "set faas-slice/sharing to temporal")
	suite.Refused(t, p.Provider, p.Function("second", "kubeshare/gpu_request=0.25"), "could not be taken off MPS safely")

	p.MustDeploy(t, p.Function("plain", "-start-after=2s"))
	p.MustDeploy(t, p.Function("turns", "kubeshare/gpu_mem=2Gi", "faas-slice/park-after=1s"))
	p.MustDeploy(t, p.Function("inward", "-listen=127.0.0.1:8080", "faas-slice/start-timeout=5s"))
	p.MustDeploy(t, p.Function("patient", "-listen=127.0.0.1:8080"))
	p.Call(t, "plain")
	p.AwaitStatus(t, "patient", "0 of 1 replicas ready", "nothing answers on port 8080 yet", "0.0.0.0")
	p.AwaitStatus(t, "plain", "1 of 1 replicas ready", "is not measured")
	p.AwaitStatus(t, "turns", "1 of 1 replicas ready", "not enforced", "cannot watch its GPU memory", "side by side on the host")
	p.Call(t, "turns")
	p.AwaitStatus(t, "inward", "0 of 1 replicas ready", "nothing answered on port 8080; have it listen on 0.0.0.0")
}

func TestContainerOfAnotherUserServesAndNamesTheCure(t *testing.T) {
	if asRoot {
		t.Skip("root may act on any process")
	}
	p := start(t, t.TempDir(), "--set-nonroot-user")
	p.MustDeploy(t, p.Function("foreign", "kubeshare/gpu_mem=2Gi", "faas-slice/park-after=1s"))
	p.AwaitStatus(t, "foreign", "1 of 1 replicas ready", "not enforced", "start the provider with --same-user or as root")
	if uid := p.Call(t, "foreign").UID; uid != 12000 {
		t.Errorf("it runs as %d", uid)
	}
}

func TestContainerCallsAnotherAtAnAddressThatNoOtherMachineReaches(t *testing.T) {
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("caller"))
	p.MustDeploy(t, p.Function("callee", "faas-slice/openai-model=tiny"))
	fetch := func(from, target string) string {
		t.Helper()
		request := p.Request(t, "GET", "", "")
		request.URL, _ = url.Parse(from + "/fetch?url=" + url.QueryEscape(target))
		response, err := harness.Send(request)
		harness.Must(t, err)
		return response.Body
	}
	address, err := url.Parse(p.Call(t, "caller").Env["FAAS_SLICE_CALL_URL"])
	harness.Must(t, err)
	withPassword := "http://admin:" + p.Password + "@" + address.Host
	for path, want := range map[string]string{
		"/function/callee/instant": "200 ok", "/v1/models": `"tiny"`,
		"/system/functions": "404 this address takes only calls", "/metrics": "404 this", "/ui/": "404 this",
	} {
		if got := fetch(p.URL+"/function/caller", withPassword+path); !strings.Contains(got, want) {
			t.Errorf("%s gives %q", path, got)
		}
	}

	// The other machine reaches a port that is open to all, and gets no answer from this one at any of our addresses.
	const elsewhere = "http://198.51.100.2:8080"
	open := start(t, t.TempDir(), "--listen=0.0.0.0:0")
	harness.Must(t, harness.Contains(fetch(elsewhere, strings.Replace(open.URL, "127.0.0.1", "198.51.100.1", 1)+"/healthz"), "200"))
	for _, host := range []string{"198.51.100.1", strings.Replace(address.Hostname(), "host.containers.internal", "198.51.100.1", 1)} {
		// The reset may meet the client at any step of its call, and each has its own words.
		if got := fetch(elsewhere, "http://"+host+":"+address.Port()+"/function/callee/instant"); !strings.HasPrefix(got, `Get "`) {
			t.Errorf("another machine's call to %s gives %q", host, got)
		}
	}
}
