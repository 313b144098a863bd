package function

import (
	"strconv"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// KeyCopyOf is on a temporary copy and on its replicas, and keyCopyUntil on the copy alone.
	KeyCopyOf    = "faas-slice/copy-of"
	keyCopyUntil = "faas-slice/copy-until"

	// CopyLease is how long a copy outlives its last renewal.
	CopyLease = 15 * time.Second
)

// Expiry gives the time at which a temporary copy with these annotations is removed. It is zero for any other function.
func Expiry(annotations *map[string]string) (until time.Time) {
	if annotations != nil && (*annotations)[KeyCopyOf] != "" {
		until, _ = time.Parse(time.RFC3339, (*annotations)[keyCopyUntil]) // One with no time is no copy.
	}
	return until
}

// IsCopy tells whether the function is a temporary copy.
func (f *Function) IsCopy() bool { return !Expiry(f.Deployment.Annotations).IsZero() }

// CheckNoCopy refuses a deploy that poses as a copy, which would soon be removed.
func (f *Function) CheckNoCopy() error {
	for _, key := range []string{KeyCopyOf, keyCopyUntil} {
		if _, found := (*f.Deployment.Annotations)[key]; found {
			return refusal.Invalid("annotations: %s is set by faas-slice profile; remove it", key)
		}
	}
	return nil
}

// CheckSliced refuses to copy or resize a function that runs on the CPU.
func (f *Function) CheckSliced() error {
	if f.Slice == nil {
		return refusal.Invalid("%s asks for no GPU; deploy it with %s first", f.Ref, slice.KeyRequest)
	}
	return nil
}

// Copy gives a temporary copy with one replica of that size, on a GPU of that model. It keeps nothing by which
// calls could find it, no label for one, and nothing that ties it to the function's own replicas.
func (f *Function) Copy(name string, size slice.Size, model string, now time.Time) types.FunctionDeployment {
	d := f.Resized(size)
	d.Service, d.Labels = name, &map[string]string{LabelMin: "1", LabelMax: "1", LabelType: string(Auto), LabelZero: "false"}
	annotations := *d.Annotations
	for _, key := range []string{slice.KeyLimit, slice.KeyParkAfter, slice.KeyAffinity, slice.KeyAntiAffinity, slice.KeyGPUID, KeyCalls, KeyOpenAIModel} {
		delete(annotations, key)
	}
	if f.Slice.UUID != "" {
		annotations[slice.KeyGPUID] = f.Slice.UUID
	}
	annotations[slice.KeySharing], annotations[slice.KeyModel], annotations[KeyCopyOf] = string(f.Slice.Mode), model, f.Name
	return renewed(d, now)
}

// Renewed gives a copy with a new lease.
func (f *Function) Renewed(now time.Time) types.FunctionDeployment { return renewed(f.Deployment, now) }

func renewed(d types.FunctionDeployment, now time.Time) types.FunctionDeployment {
	annotations := cloned(d.Annotations)
	annotations[keyCopyUntil], d.Annotations = now.Add(CopyLease).UTC().Format(time.RFC3339), &annotations
	return d
}

// Resized gives the deployment of a function that has a slice, with another size in the same mode.
func (f *Function) Resized(size slice.Size) types.FunctionDeployment {
	d, annotations := f.Deployment, cloned(f.Deployment.Annotations)
	d.Annotations, d.Limits, d.Requests = &annotations, withoutGPU(d.Limits), withoutGPU(d.Requests)
	annotations[slice.KeyRequest], annotations[slice.KeyMemory] = size.Compute.String(), size.Memory.String()
	delete(annotations, slice.KeyPartition)
	delete(annotations, slice.KeyLimit)
	if ask := f.Slice; ask.Mode == slice.Temporal {
		if ask.Limit > max(ask.Request, size.Compute) {
			annotations[slice.KeyLimit] = ask.Limit.String()
		} else if ask.ParkAfter == 0 {
			annotations[slice.KeySharing] = string(slice.Temporal)
		}
	}
	return d
}

func withoutGPU(r *types.FunctionResources) *types.FunctionResources {
	if !asksForWholeGPU(r) {
		return r
	}
	return &types.FunctionResources{CPU: r.CPU, Memory: r.Memory}
}

// AtLeast gives the labels with another minimum, and a maximum that allows it.
func (f *Function) AtLeast(replicas int) *map[string]string {
	labels := cloned(f.Deployment.Labels)
	if labels[LabelMin] = strconv.Itoa(replicas); labels[LabelMax] != "" && f.Scaling.Max < replicas {
		labels[LabelMax] = labels[LabelMin]
	}
	return &labels
}
