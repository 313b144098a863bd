package profile

import (
	"fmt"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestBestSliceServesMostPerGPUWithinTheGoal(t *testing.T) {
	const ms = time.Millisecond
	sized := func(share int32, peak slice.Bytes, alone, together float64) v1.MeasuredSlice {
		return v1.MeasuredSlice{ComputeThousandths: share, PeakMemoryBytes: int64(peak), Loads: []v1.MeasuredLoad{
			{Callers: 1, CallsPerSecond: alone, P99Seconds: 1 / alone}, {Callers: 2, CallsPerSecond: together, P99Seconds: 2 / together},
		}}
	}
	quarter := map[string]string{slice.KeyRequest: "0.5", slice.KeyPartition: "50", slice.KeyMemory: "8Gi"}
	for name, c := range map[string]struct {
		annotations map[string]string
		peak        slice.Bytes
		goal        Goal
		want        string
	}{
		"no goal":            {quarter, slice.GiB, Goal{}, "2 at once, 8 a GPU, 0: map[kubeshare/gpu_mem:1.25Gi kubeshare/gpu_request:0.125] map[] [kubeshare/gpu_partition]"},
		"fewer callers":      {quarter, 0, Goal{Latency: 21 * ms}, "1 at once, 2 a GPU, 0: map[kubeshare/gpu_mem:8Gi kubeshare/gpu_request:0.50] map[] [kubeshare/gpu_partition]"},
		"a latency and rate": {quarter, slice.GiB, Goal{Latency: 40 * ms, Rate: 200}, "1 at once, 4 a GPU, 7: map[kubeshare/gpu_mem:1.25Gi kubeshare/gpu_request:0.25] map[com.openfaas.scale.min:7] [kubeshare/gpu_partition]"},
		"memory fills first": {quarter, 7 * slice.GiB, Goal{}, "1 at once, 2 a GPU, 0: map[kubeshare/gpu_mem:8Gi kubeshare/gpu_request:0.50] map[] [kubeshare/gpu_partition]"},
		"temporal stays so":  {map[string]string{slice.KeyMemory: "2Gi"}, 100 * slice.MiB, Goal{}, "2 at once, 8 a GPU, 0: map[kubeshare/gpu_limit:1.00 kubeshare/gpu_mem:512Mi kubeshare/gpu_request:0.125] map[] []"},
		"never side by side": {map[string]string{slice.KeyRequest: "1", slice.KeyAntiAffinity: "x"}, slice.GiB, Goal{}, "2 at once, 1 a GPU, 0: map[kubeshare/gpu_mem:1.25Gi kubeshare/gpu_request:1.00] map[] []"},
		"out of reach":       {quarter, slice.GiB, Goal{Latency: ms}, "none"},
	} {
		f, err := function.Parse(types.FunctionDeployment{Service: "f", Image: "f", Annotations: &c.annotations}, function.DefaultLimits())
		if err != nil {
			t.Fatal(err)
		}
		result := v1.ProfileResult{Slices: []v1.MeasuredSlice{sized(125, c.peak, 15, 20), sized(250, c.peak, 30, 31), sized(500, c.peak, 50, 51), sized(1000, c.peak, 60, 90)}}
		r, got := newReport(f, model.GPU{UUID: "a", Memory: 16 * slice.GiB}, result, c.goal), "none"
		if r.Best != nil {
			got = fmt.Sprintf("%d at once, %d a GPU, %d: %v %v %v", r.Best.Callers, r.Best.ReplicasPerGPU, r.Replicas, r.Annotations, r.Labels, r.Remove)
		}
		if got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}
