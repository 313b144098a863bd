package local_test

import (
	"os/exec"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestTopPrintsTextOrJSONOrWhyItCannot(t *testing.T) {
	t.Parallel()
	dir, other := t.TempDir(), t.TempDir()
	p := start(t, dir)
	start(t, other)
	p.MustDeploy(t, p.Function("shown", "kubeshare/gpu_request=0.25", "com.openfaas.scale.min=2", "example.com/note=\u009b2J"))
	p.AwaitReady(t, "shown", 2)
	for _, c := range []struct {
		args  []string
		fails bool
		words string
	}{
		{[]string{"--once"}, false, "[aaaaaaaaaa..........] 0.50"},
		{[]string{"--json", "shown"}, false, `"rank": 2`},
		{[]string{"--json"}, false, `"\u009b2J"`},
		{[]string{"absent"}, true, `"absent" is not deployed`},
		{[]string{"--state-dir", other}, true, "refuses the password"},
	} {
		top := exec.Command(binaries.Provider, append([]string{"top", "--state-dir", dir}, c.args...)...)
		top.Env = []string{"OPENFAAS_URL=" + p.URL, "GORACE=atexit_sleep_ms=0"}
		if output, err := top.CombinedOutput(); (err != nil) != c.fails || harness.Contains(string(output), c.words) != nil {
			t.Errorf("%v gives %v: %s", c.args, err, output)
		}
	}
}
