// Package speed validates and merges the measurements that "faas-slice profile" has made of a function, and predicts
// from them how fast a replica will be on a given slice. It does no I/O.
package speed

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Results are one function's profile results, with one entry for each GPU model.
type Results []v1.ProfileResult

// Current returns the stored results, or nil if they were measured on code with a different hash.
func Current(stored v1.FunctionProfileStatus, code string) Results {
	if stored.Code != code {
		return nil
	}
	return stored.Results
}

// Merge returns the stored results with the newly measured ones replacing those for the same GPU models. The argument
// code is the hash of the function's current code: stored results for other code are dropped, and new ones are refused.
func Merge(stored, measured v1.FunctionProfileStatus, code string) (v1.FunctionProfileStatus, error) {
	if measured.Code != code {
		return stored, refusal.New(http.StatusConflict,
			"code: the function was deployed anew while it was measured; profile it again")
	}
	results := slices.Clone(Current(stored, code))
	for _, result := range measured.Results {
		if err := checkResult(result); err != nil {
			return stored, err
		}
		result.Slices = slices.SortedFunc(slices.Values(result.Slices), func(a, b v1.MeasuredSlice) int {
			return cmp.Compare(a.ComputeThousandths, b.ComputeThousandths)
		})
		results = slices.DeleteFunc(results, func(old v1.ProfileResult) bool { return old.GPUModel == result.GPUModel })
		results = append(results, result)
	}
	if len(results) > maxGPUModels {
		return stored, refusal.Invalid("results: they are for %d GPU models, more than the limit of %d",
			len(results), maxGPUModels)
	}
	slices.SortFunc(results, func(a, b v1.ProfileResult) int { return cmp.Compare(a.GPUModel, b.GPUModel) })
	return v1.FunctionProfileStatus{Code: code, Results: results}, nil
}

// MaxSlices is the greatest number of slice sizes that one result may have.
const MaxSlices = 20

const maxGPUModels, maxLoadsPerSlice = 32, 20

func checkResult(result v1.ProfileResult) error {
	if result.GPUModel == "" || result.MeasuredAt.IsZero() || len(result.Slices) == 0 || len(result.Slices) > MaxSlices {
		return refusal.Invalid("results: each needs a gpuModel, measuredAt, and 1 to %d slices", MaxSlices)
	}
	for _, s := range result.Slices {
		unusable := func(l v1.MeasuredLoad) bool { return l.Callers <= 0 || l.CallsPerSecond <= 0 || l.P50Seconds <= 0 }
		if s.ComputeThousandths <= 0 || slice.Share(s.ComputeThousandths) > slice.Whole ||
			len(s.Loads) == 0 || len(s.Loads) > maxLoadsPerSlice || slices.ContainsFunc(s.Loads, unusable) {
			return refusal.Invalid("results: each slice needs computeThousandths up to 1000, "+
				"and 1 to %d loads with figures above 0", maxLoadsPerSlice)
		}
	}
	return nil
}

// Predict predicts the speed of a replica with that booking on that GPU model. It returns the zero value for a replica on
// the CPU, and if the model was not measured in the booking's mode. The rate is interpolated linearly between two
// measured sizes, and between zero and the smallest size. Above the largest size, it is the largest size's rate.
func (r Results) Predict(model string, booking *model.Booking) function.Speed {
	i := slices.IndexFunc(r, func(result v1.ProfileResult) bool {
		return booking != nil && result.GPUModel == model && result.Mode == string(booking.Mode)
	})
	if i < 0 {
		return function.Speed{}
	}
	var (
		below     function.Speed
		belowSize slice.Share
	)
	for _, measured := range r[i].Slices {
		size, speed := slice.Share(measured.ComputeThousandths), peakSpeed(measured)
		if booking.Compute <= size && size > belowSize {
			fraction := float64(booking.Compute-belowSize) / float64(size-belowSize)
			return function.Speed{Rate: below.Rate + fraction*(speed.Rate-below.Rate), AtOnce: speed.AtOnce}
		}
		below, belowSize = speed, size
	}
	return below
}

// peakSpeed returns the highest rate measured on one size, and the concurrency that the rate implies by Little's law.
func peakSpeed(measured v1.MeasuredSlice) (speed function.Speed) {
	shortestLatency := 0.0
	for _, load := range measured.Loads {
		speed.Rate = max(speed.Rate, load.CallsPerSecond)
		shortestLatency = min(cmp.Or(shortestLatency, load.P50Seconds), load.P50Seconds)
	}
	speed.AtOnce = max(speed.Rate*shortestLatency, 1)
	return speed
}
