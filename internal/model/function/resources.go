package function

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/openfaas/faas-provider/types"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// longExponent matches an exponent of three or more digits, over which Kubernetes' quantity parser can take minutes.
var longExponent = regexp.MustCompile(`[eE][+-]?\d{3}`)

// CostlyQuantity reports whether text could make Kubernetes' quantity parser run for a long time, and so must not be
// parsed.
func CostlyQuantity(text string) bool { return len(text) > 64 || longExponent.MatchString(text) }

// ParseQuantity parses an amount of CPU or host memory. It returns false for text that is malformed, negative or too
// costly to parse.
func ParseQuantity(text string) (quantity resource.Quantity, ok bool) {
	if CostlyQuantity(text) {
		return quantity, false
	}
	quantity, err := resource.ParseQuantity(strings.TrimSpace(text))
	return quantity, err == nil && quantity.Sign() >= 0
}

func checkResources(field string, r *types.FunctionResources) error {
	if r == nil {
		return nil
	}
	quantity := func(name, text, example string) error {
		if _, ok := ParseQuantity(text); text != "" && !ok {
			return refusal.Invalid("%s.%s: %.80q is not a quantity; write it like %s", field, name, text, example)
		}
		return nil
	}
	if r.AmdGPU != "" || r.IntelGPU != "" {
		return refusal.Invalid("%s: only NVIDIA GPUs can be sliced; remove amd.com/gpu and intel.com/gpu", field)
	}
	if _, err := slice.ParseCount(r.NvidiaGPU); err != nil && strings.TrimSpace(r.NvidiaGPU) != "" {
		return refusal.Invalid("%s: nvidia.com/gpu: %v", field, err)
	}
	return cmp.Or(quantity("cpu", r.CPU, "500m"), quantity("memory", r.Memory, "512Mi"))
}

// checkLimits refuses limits that no container could start under.
func checkLimits(limits, requests *types.FunctionResources) error {
	const minMemoryLimit = 4 << 20
	limits, requests = cmp.Or(limits, &types.FunctionResources{}), cmp.Or(requests, &types.FunctionResources{})
	if memory, ok := ParseQuantity(limits.Memory); ok && !memory.IsZero() && memory.Value() < minMemoryLimit {
		return refusal.Invalid("limits.memory: %q is under 4Mi, as m means a thousandth and no unit means bytes; "+
			"write it like 128Mi", limits.Memory)
	}
	for _, r := range []struct{ name, limit, request string }{
		{"cpu", limits.CPU, requests.CPU},
		{"memory", limits.Memory, requests.Memory},
	} {
		request, _ := ParseQuantity(r.request) // A missing request is zero, which no limit is below.
		if limit, ok := ParseQuantity(r.limit); ok && request.Cmp(limit) > 0 {
			return refusal.Invalid("requests.%s (%s) is above limits.%[1]s (%[3]s); "+
				"lower the request or raise the limit", r.name, r.request, r.limit)
		}
	}
	return nil
}

// wholeGPUs returns the greater of a deployment's limit and request for nvidia.com/gpu.
func wholeGPUs(d types.FunctionDeployment) int {
	return max(wholeGPUsIn(d.Limits), wholeGPUsIn(d.Requests))
}

func wholeGPUsIn(r *types.FunctionResources) int {
	count, _ := slice.ParseCount(cmp.Or(r, &types.FunctionResources{}).NvidiaGPU) // checkResources reports a bad count.
	return count
}
