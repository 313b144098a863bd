package function_test

import (
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestResourceOfWholeGPUsMeansTheSameAsTheCount(t *testing.T) {
	for _, c := range []struct{ limit, request, count, want string }{
		{limit: "2", want: "2 whole GPUs"},
		{request: "4", want: "4 whole GPUs"},
		{limit: "2", request: "2", count: " 2", want: "2 whole GPUs"},
		{limit: "0", count: "2", want: "2 whole GPUs"},
		{limit: "2", count: "4", want: `nvidia.com/gpu is 2 and faas-slice/gpu-count is "4"`},
		{limit: "2", count: "0", want: `nvidia.com/gpu is 2 and faas-slice/gpu-count is "0"`},
		{limit: "65", want: "limits: nvidia.com/gpu: \"65\" is more than the limit of 64"},
	} {
		annotations := map[string]string{}
		if c.count != "" {
			annotations[slice.KeyCount] = c.count
		}
		f, err := function.Parse(types.FunctionDeployment{
			Service: "f", Namespace: function.DefaultNamespace, Image: "f", Annotations: &annotations,
			Limits: &types.FunctionResources{NvidiaGPU: c.limit}, Requests: &types.FunctionResources{NvidiaGPU: c.request},
		}, function.DefaultLimits())
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = f.Slice.String()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}
