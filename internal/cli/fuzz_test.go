package cli

import (
	"testing"

	"github.com/faas-slice/faas-slice/internal/cli/plan"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func FuzzAcceptedHypotheticalGPUsAreUsable(f *testing.F) {
	f.Add("1x80Gi:H100, 4 x 16Gi")
	f.Fuzz(func(t *testing.T, list string) {
		gpus, err := parseHypotheticalGPUs(list)
		if err == nil && (len(gpus) == 0 || len(gpus) > plan.MaxReplicas) {
			t.Fatalf("it gives %d GPUs", len(gpus))
		}
		for _, gpu := range gpus {
			if gpu.Memory < slice.MinMemory || gpu.Model == "" {
				t.Fatalf("it gives %+v", gpu)
			}
		}
	})
}
