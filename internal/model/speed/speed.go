// Package speed keeps what profiles have measured of a function, and tells what to expect of a replica.
// It is pure. It may import function, placement and the custom resources' types, and no back end.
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

// Results are one function's, by GPU model.
type Results []v1.ProfileResult

// Current gives the stored results unless they were measured on other code.
func Current(stored v1.FunctionProfileStatus, code string) Results {
	if stored.Code != code {
		return nil
	}
	return stored.Results
}

// Merge puts new results in the place of those for the same GPU models. Code is the function's as it is now.
func Merge(stored, measured v1.FunctionProfileStatus, code string) (v1.FunctionProfileStatus, error) {
	if measured.Code != code {
		return stored, refusal.New(http.StatusConflict, "code: the function was deployed anew while it was measured; profile it again")
	}
	results := slices.Clone(Current(stored, code))
	for _, result := range measured.Results {
		if err := check(result); err != nil {
			return stored, err
		}
		result.Slices = slices.SortedFunc(slices.Values(result.Slices), func(a, b v1.MeasuredSlice) int { return cmp.Compare(a.ComputeThousandths, b.ComputeThousandths) })
		results = append(slices.DeleteFunc(results, func(old v1.ProfileResult) bool { return old.GPUModel == result.GPUModel }), result)
	}
	if len(results) > mostModels {
		return stored, refusal.Invalid("results: they are for %d GPU models, more than the limit of %d", len(results), mostModels)
	}
	slices.SortFunc(results, func(a, b v1.ProfileResult) int { return cmp.Compare(a.GPUModel, b.GPUModel) })
	return v1.FunctionProfileStatus{Code: code, Results: results}, nil
}

// MostSlices is how many sizes one result may have.
const MostSlices = 20

const mostModels, mostLoads = 32, 20

func check(result v1.ProfileResult) error {
	if result.GPUModel == "" || result.MeasuredAt.IsZero() || len(result.Slices) == 0 || len(result.Slices) > MostSlices {
		return refusal.Invalid("results: each needs a gpuModel, measuredAt, and 1 to %d slices", MostSlices)
	}
	for _, s := range result.Slices {
		unusable := func(l v1.MeasuredLoad) bool { return l.Callers <= 0 || l.CallsPerSecond <= 0 || l.P50Seconds <= 0 }
		if s.ComputeThousandths <= 0 || slice.Share(s.ComputeThousandths) > slice.Whole ||
			len(s.Loads) == 0 || len(s.Loads) > mostLoads || slices.ContainsFunc(s.Loads, unusable) {
			return refusal.Invalid("results: each slice needs computeThousandths up to 1000, and 1 to %d loads with figures above 0", mostLoads)
		}
	}
	return nil
}

// Of gives what a replica should do with its booking, or the zero value on the CPU and where that model and mode were not measured.
// Between two sizes it is read off a straight line, and below the smallest in proportion.
func (r Results) Of(model string, booking *model.Booking) function.Speed {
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
		size, speed := slice.Share(measured.ComputeThousandths), fastest(measured)
		if booking.Compute <= size && size > belowSize {
			part := float64(booking.Compute-belowSize) / float64(size-belowSize)
			return function.Speed{Rate: below.Rate + part*(speed.Rate-below.Rate), AtOnce: speed.AtOnce}
		}
		below, belowSize = speed, size
	}
	return below
}

func fastest(measured v1.MeasuredSlice) (speed function.Speed) {
	alone := 0.0
	for _, load := range measured.Loads {
		speed.Rate, alone = max(speed.Rate, load.CallsPerSecond), min(cmp.Or(alone, load.P50Seconds), load.P50Seconds)
	}
	speed.AtOnce = max(speed.Rate*alone, 1)
	return speed
}
