package suite

import (
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// Account needs a provider that runs a container with these settings under a UID which its image does not know.
func Account(t *testing.T, p *harness.Provider, uid int, settings ...string) {
	d := p.Function("homeless", settings...)
	d.ReadOnlyRootFilesystem = true
	p.MustDeploy(t, d)
	if reply := p.Call(t, "homeless"); reply.UID != uid || reply.Env["USER"] != "faas-slice" {
		t.Errorf("it runs as %d, with %v", reply.UID, reply.Env)
	}
	if got := get(t, p, "homeless/write?path=$HOME/kernel.so&bytes=1"); got != "" {
		t.Errorf("writing to its home gives %q", got)
	}

	p.MustDeploy(t, p.Function("housed", append(settings, "USER=app", "HOME=/srv")...))
	if env := p.Call(t, "housed").Env; env["USER"] != "app" || env["HOME"] != "/srv" {
		t.Errorf("a function's own variables became %v", env)
	}
}
