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

// Report is the result of a profile: the measurements and the advice that follows from them. Scripts read its JSON, so
// fields may be added but not changed.
type Report struct {
	Function           string    `json:"function"`
	GPUModel           string    `json:"gpuModel"`
	Simulated          bool      `json:"simulated"`
	Mode               string    `json:"mode"`
	LatencyGoalSeconds float64   `json:"latencyGoalSeconds,omitempty"`
	RateGoal           float64   `json:"rateGoal,omitempty"`
	Slices             []Row     `json:"slices"`
	Skipped            []Skipped `json:"skipped,omitempty"`
	// Best is the size that serves the most calls per GPU within the latency goal. If no size meets the goal, Best is
	// nil and the fields below are empty.
	Best *Row `json:"best"`
	// Replicas is how many replicas of the best size the rate goal needs.
	Replicas int `json:"replicas,omitempty"`
	// Labels and Annotations are the settings to write in order to use the best size.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Remove names the function's current settings that Labels and Annotations replace.
	Remove []string `json:"remove,omitempty"`
	// Applied says that the best size has been deployed.
	Applied bool `json:"applied"`
}

// Row is the result for one slice size. Its load is the one that serves the most calls within the latency goal, or the
// one with the fewest callers if no load meets the goal.
type Row struct {
	v1.MeasuredSlice
	v1.MeasuredLoad
	WithinGoal bool `json:"withinGoal"`
	// MemoryBytes is the GPU memory that a slice of this size should ask for.
	MemoryBytes slice.Bytes `json:"memoryBytes"`
	// ReplicasPerGPU is how many such slices fit on one GPU.
	ReplicasPerGPU       int     `json:"replicasPerGPU"`
	CallsPerSecondPerGPU float64 `json:"callsPerSecondPerGPU"`
}

// Skipped is a slice size that was not measured, because no GPU had room for it.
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
		memory := recommendedMemory(slice.Bytes(measured.PeakMemoryBytes), f.Slice.On(card.Memory).Memory)
		row := Row{MeasuredSlice: measured, MemoryBytes: memory}
		row.MeasuredLoad, row.WithinGoal = bestLoad(measured.Loads, r.LatencyGoalSeconds)
		row.ReplicasPerGPU = replicasPerGPU(*f.Slice, card, row)
		row.CallsPerSecondPerGPU = float64(row.ReplicasPerGPU) * row.CallsPerSecond
		r.Slices = append(r.Slices, row)
		if row.WithinGoal && (r.Best == nil || row.CallsPerSecondPerGPU > r.Best.CallsPerSecondPerGPU) {
			r.Best = &row
		}
	}
	if r.Best != nil {
		r.Replicas = int(math.Ceil(goal.Rate / r.Best.CallsPerSecond))
		r.listChanges(f)
	}
	return r
}

// replicasPerGPU counts how many replicas of the row's size fit on an empty GPU under the function's own placement
// rules.
func replicasPerGPU(ask slice.Ask, card model.GPU, row Row) (count int) {
	ask.Request = row.share()
	ask.Partition = slice.Whole
	ask.Memory = row.MemoryBytes
	ask.ByMemory = false
	ask.Model = ""
	ledger := placement.NewLedger([]model.GPU{{UUID: card.UUID, Model: card.Model, Memory: card.Memory}})
	for ; ; count++ {
		booking, found := ledger.Find(placement.Want{Ask: ask})
		if !found {
			return max(count, 1)
		}
		ledger.Book(booking)
	}
}

// bestLoad returns the load that serves the most calls within the latency goal, and whether any load meets the goal. A
// load with more callers wins only by a clear gain in throughput, because each of its calls waits longer.
func bestLoad(loads []v1.MeasuredLoad, goalSeconds float64) (best v1.MeasuredLoad, within bool) {
	for _, load := range loads {
		meetsGoal := goalSeconds == 0 || load.P99Seconds <= goalSeconds
		if meetsGoal && load.CallsPerSecond > minWorthwhileGain*best.CallsPerSecond {
			best, within = load, true
		}
	}
	if !within {
		best = loads[0]
	}
	return best, within
}

// recommendedMemory returns the measured peak plus a quarter, since memory is sampled only once a second and other
// inputs may need more. The result never exceeds the current cap, in which the function was seen to run.
func recommendedMemory(peak, current slice.Bytes) slice.Bytes {
	const step = 256 * slice.MiB
	if peak == 0 {
		return current
	}
	return min(max((peak+max(peak/4, step)+step-1)/step*step, slice.MinMemory), current)
}

func (r *Report) resize() overview.ResizeRequest {
	return overview.ResizeRequest{
		Size:        slice.Size{Compute: slice.Share(r.Best.ComputeThousandths), Memory: r.Best.MemoryBytes},
		MinReplicas: uint32(min(r.Replicas, math.MaxInt32)),
	}
}

// listChanges fills in Labels, Annotations and Remove with what deploying the best size would write and remove.
func (r *Report) listChanges(f *function.Function) {
	current, resized := f.Deployment, r.resize().ApplyTo(f)
	changed := func(before, after map[string]string, always ...string) map[string]string {
		out := maps.Clone(after)
		maps.DeleteFunc(out, func(key, value string) bool { return before[key] == value && !slices.Contains(always, key) })
		return out
	}
	r.Annotations = changed(*current.Annotations, *resized.Annotations, slice.KeyRequest, slice.KeyLimit, slice.KeyMemory)
	if r.Replicas > 0 {
		r.Labels = changed(*current.Labels, *resized.Labels, function.LabelMin)
	}
	for _, key := range slices.Sorted(maps.Keys(*current.Annotations)) {
		if _, kept := (*resized.Annotations)[key]; !kept {
			r.Remove = append(r.Remove, key)
		}
	}
	if current.Limits != resized.Limits || current.Requests != resized.Requests {
		r.Remove = append(r.Remove, "nvidia.com/gpu")
	}
}
