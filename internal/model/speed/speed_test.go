package speed_test

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/speed"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func measured(code, model string, rate float64) v1.FunctionProfileStatus {
	return v1.FunctionProfileStatus{Code: code, Results: []v1.ProfileResult{{GPUModel: model, Mode: "spatial", MeasuredAt: metav1.Now(), Slices: []v1.MeasuredSlice{
		{ComputeThousandths: 500, Loads: []v1.MeasuredLoad{{Callers: 1, CallsPerSecond: rate, P50Seconds: 1 / rate}, {Callers: 4, CallsPerSecond: 2 * rate, P50Seconds: 1}}},
		{ComputeThousandths: 250, Loads: []v1.MeasuredLoad{{Callers: 1, CallsPerSecond: rate, P50Seconds: 1 / rate}}},
	}}}}
}

func TestResultsAreKeptByModelAndReadBetweenSizes(t *testing.T) {
	stored := measured("old", "A100", 1)
	for _, next := range []v1.FunctionProfileStatus{measured("new", "H100", 8), measured("new", "T4", 4), measured("new", "H100", 16)} {
		var err error
		if stored, err = speed.Merge(stored, next, "new"); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		model, code string
		mode        slice.Mode
		share       slice.Share
		want        function.Speed
	}{
		{"H100", "new", slice.Spatial, 125, function.Speed{Rate: 8, AtOnce: 1}},
		{"H100", "new", slice.Spatial, 375, function.Speed{Rate: 24, AtOnce: 2}},
		{"H100", "new", slice.Spatial, 1000, function.Speed{Rate: 32, AtOnce: 2}},
		{"T4", "new", slice.Spatial, 250, function.Speed{Rate: 4, AtOnce: 1}},
		{"T4", "new", slice.Temporal, 250, function.Speed{}},
		{"T4", "newer", slice.Spatial, 250, function.Speed{}},
		{"A100", "new", slice.Spatial, 250, function.Speed{}},
	} {
		if got := speed.Current(stored, c.code).Predict(c.model, &model.Booking{Mode: c.mode, Size: slice.Size{Compute: c.share}}); got != c.want {
			t.Errorf("%+v gives %+v", c, got)
		}
	}
	_, stale := speed.Merge(stored, measured("old", "T4", 1), "new")
	_, useless := speed.Merge(stored, measured("new", "T4", -1), "new")
	if refusal.Status(stale) != http.StatusConflict || refusal.Status(useless) != http.StatusBadRequest {
		t.Error(stale, useless)
	}
}
