package overview

import (
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// CopyRequest is the body that asks for a temporary copy of a function.
type CopyRequest struct {
	Name string `json:"name"`
	slice.Size
	GPUModel string `json:"gpuModel"`
}

// ResizeRequest is the body that gives a function another slice.
type ResizeRequest struct {
	slice.Size
	// MinReplicas, where set, becomes its minimum.
	MinReplicas uint32 `json:"minReplicas,omitempty"`
}

// ApplyTo gives the deployment of a function that has a slice, as the request would leave it.
func (r ResizeRequest) ApplyTo(f *function.Function) types.FunctionDeployment {
	d := f.Resized(r.Size)
	if r.MinReplicas != 0 {
		d.Labels = f.AtLeast(int(r.MinReplicas))
	}
	return d
}
