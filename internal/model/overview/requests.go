package overview

import (
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// CopyRequest is the body of a request for a temporary copy of a function, which a profile then measures.
type CopyRequest struct {
	Name string `json:"name"`
	slice.Size
	GPUModel string `json:"gpuModel"`
}

// ResizeRequest is the body of a request to change the size of a function's slice.
type ResizeRequest struct {
	slice.Size
	// MinReplicas, if not 0, becomes the function's minimum replica count.
	MinReplicas uint32 `json:"minReplicas,omitempty"`
}

// ApplyTo returns f's deployment with the request applied. The function must have a slice.
func (r ResizeRequest) ApplyTo(f *function.Function) types.FunctionDeployment {
	d := f.Resized(r.Size)
	if r.MinReplicas != 0 {
		d.Labels = f.LabelsWithMin(int(r.MinReplicas))
	}
	return d
}

// StackRequest is the body of PUT /system/function/NAME/stack.
type StackRequest struct {
	Stack string `json:"stack"`
}
