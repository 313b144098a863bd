package suite

import (
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// RunOnly runs the tests with these names, in the way that Run runs them all.
func RunOnly(t *testing.T, p *harness.Provider, names ...string) {
	cpu, gpu := tests{}, tests{}
	for _, name := range names {
		switch {
		case cpuTests[name] != nil:
			cpu[name] = cpuTests[name]
		case gpuTests[name] != nil:
			gpu[name] = gpuTests[name]
		default:
			t.Fatalf("the suite has no test %s", name)
		}
	}
	run(t, p, cpu, gpu)
}
