package profile

import (
	"maps"
	"math"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Report is what was measured, and what follows from it. Its JSON is for scripts, so fields may be added, and none changed.
type Report struct {
	Function           string    `json:"function"`
	GPUModel           string    `json:"gpuModel"`
	Simulated          bool      `json:"simulated"`
	Mode               string    `json:"mode"`
	LatencyGoalSeconds float64   `json:"latencyGoalSeconds,omitempty"`
	RateGoal           float64   `json:"rateGoal,omitempty"`
	Slices             []Row     `json:"slices"`
	Skipped            []Skipped `json:"skipped,omitempty"`
	// Best serves the most per GPU within the latency goal. It is nil where none keeps that, and so is all below.
	Best *Row `json:"best"`
	// Replicas is how many of those the rate needs.
	Replicas    int               `json:"replicas,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Remove names the settings that those take the place of.
	Remove  []string `json:"remove,omitempty"`
	Applied bool     `json:"applied"`
}

// Row is one size, with the load that serves the most within the latency goal, or else the quickest.
type Row struct {
	v1.MeasuredSlice
	v1.MeasuredLoad
	WithinGoal bool `json:"withinGoal"`
	// MemoryBytes is what to ask for, and ReplicasPerGPU how many such slices a GPU holds.
	MemoryBytes          slice.Bytes `json:"memoryBytes"`
	ReplicasPerGPU       int         `json:"replicasPerGPU"`
	CallsPerSecondPerGPU float64     `json:"callsPerSecondPerGPU"`
}

// Skipped is a size that had no room.
type Skipped struct {
	ComputeThousandths slice.Share `json:"computeThousandths"`
	Reason             string      `json:"reason"`
}

func newReport(f *function.Function, card model.GPU, result v1.ProfileResult, goal Goal) Report {
	r := Report{
		Function: f.String(), GPUModel: result.GPUModel, Simulated: result.Simulated, Mode: result.Mode,
		LatencyGoalSeconds: goal.Latency.Seconds(), RateGoal: goal.Rate,
	}
	for _, measured := range result.Slices {
		row := Row{MeasuredSlice: measured, MemoryBytes: memoryFor(slice.Bytes(measured.PeakMemoryBytes), f.Slice.On(card.Memory).Memory)}
		row.MeasuredLoad, row.WithinGoal = bestLoad(measured.Loads, r.LatencyGoalSeconds)
		row.ReplicasPerGPU = perGPU(*f.Slice, card, row)
		row.CallsPerSecondPerGPU = float64(row.ReplicasPerGPU) * row.CallsPerSecond
		if r.Slices = append(r.Slices, row); row.WithinGoal && (r.Best == nil || row.CallsPerSecondPerGPU > r.Best.CallsPerSecondPerGPU) {
			r.Best = &row
		}
	}
	if r.Best != nil {
		r.Replicas = int(math.Ceil(goal.Rate / r.Best.CallsPerSecond))
		r.spell(f)
	}
	return r
}

// perGPU fills an empty card with a row's replicas, under the function's own rules.
func perGPU(ask slice.Ask, card model.GPU, row Row) (count int) {
	ask.Request, ask.Partition, ask.Memory, ask.ByMemory = row.share(), slice.Whole, row.MemoryBytes, false
	ledger := placement.NewLedger([]model.GPU{{UUID: card.UUID, Model: card.Model, Memory: card.Memory}})
	for ask.Model = ""; ; count++ {
		booking, found := ledger.Find(placement.Want{Ask: ask})
		if !found {
			return max(count, 1)
		}
		ledger.Book(booking)
	}
}

// bestLoad takes more callers only for a clear gain, as they wait longer.
func bestLoad(loads []v1.MeasuredLoad, goalSeconds float64) (best v1.MeasuredLoad, within bool) {
	for _, load := range loads {
		if (goalSeconds == 0 || load.P99Seconds <= goalSeconds) && load.CallsPerSecond > worthwhile*best.CallsPerSecond {
			best, within = load, true
		}
	}
	if !within {
		best = loads[0]
	}
	return best, within
}

// memoryFor leaves a quarter to spare, since memory is looked at once a second and other inputs take more.
// It never goes above what the function was seen to run in.
func memoryFor(peak, had slice.Bytes) slice.Bytes {
	const step = 256 * slice.MiB
	if peak == 0 {
		return had
	}
	return min(max((peak+max(peak/4, step)+step-1)/step*step, slice.MinMemory), had)
}

func (r *Report) resize() overview.ResizeRequest {
	return overview.ResizeRequest{Size: slice.Size{Compute: slice.Share(r.Best.ComputeThousandths), Memory: r.Best.MemoryBytes}, MinReplicas: uint32(min(r.Replicas, math.MaxInt32))}
}

// spell lists what applying the best slice would write and remove.
func (r *Report) spell(f *function.Function) {
	was, is := f.Deployment, r.resize().ApplyTo(f)
	changed := func(before, after map[string]string, always ...string) map[string]string {
		out := maps.Clone(after)
		maps.DeleteFunc(out, func(key, value string) bool { return before[key] == value && !slices.Contains(always, key) })
		return out
	}
	r.Annotations = changed(*was.Annotations, *is.Annotations, slice.KeyRequest, slice.KeyLimit, slice.KeyMemory)
	if r.Replicas > 0 {
		r.Labels = changed(*was.Labels, *is.Labels, function.LabelMin)
	}
	for _, key := range slices.Sorted(maps.Keys(*was.Annotations)) {
		if _, kept := (*is.Annotations)[key]; !kept {
			r.Remove = append(r.Remove, key)
		}
	}
	if was.Limits != is.Limits || was.Requests != is.Requests {
		r.Remove = append(r.Remove, "nvidia.com/gpu")
	}
}
