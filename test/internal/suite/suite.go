// Package suite holds the tests that both back ends must pass.
// The provider has no function, and two simulated GPUs of 16Gi.
package suite

import (
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const (
	quarter = "kubeshare/gpu_request=0.25"
	whole   = "kubeshare/gpu_request=1"
	twoGi   = "kubeshare/gpu_mem=2Gi"
	minimum = "com.openfaas.scale.min="
)

type tests map[string]func(*testing.T, *harness.Provider)

// Run runs them all. Those that book GPUs take turns, and each must leave nothing booked.
func Run(t *testing.T, p *harness.Provider) { run(t, p, cpuTests, gpuTests) }

func run(t *testing.T, p *harness.Provider, cpu, gpu tests) {
	t.Run("CPU", func(t *testing.T) {
		for name, test := range cpu {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, p)
			})
		}
	})
	for name, test := range gpu {
		t.Run(name, func(t *testing.T) { test(t, p) })
		p.AwaitEmpty(t)
	}
}
