package function

import (
	"strconv"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// KeyCopyOf marks a temporary copy of a function, which "faas-slice profile" measures, and the copy's replicas. Its
	// value is the original function's name.
	KeyCopyOf = "faas-slice/copy-of"
	// keyCopyUntil is the time at which a copy's lease expires. The copy's replicas do not carry it.
	keyCopyUntil = "faas-slice/copy-until"

	// CopyLease is how long a copy is kept after its lease was last renewed.
	CopyLease = 15 * time.Second
)

// Expiry returns the time at which a temporary copy with these annotations is removed. It is zero for any other
// function.
func Expiry(annotations *map[string]string) (until time.Time) {
	if annotations != nil && (*annotations)[KeyCopyOf] != "" {
		// A missing or malformed time leaves until zero, so the function does not count as a copy.
		until, _ = time.Parse(time.RFC3339, (*annotations)[keyCopyUntil])
	}
	return until
}

// IsCopy tells whether the function is a temporary copy.
func (f *Function) IsCopy() bool { return !Expiry(f.Deployment.Annotations).IsZero() }

// CheckNoCopy refuses a user's deployment that carries a copy's annotations, since it would soon be removed as expired.
func (f *Function) CheckNoCopy() error {
	for _, key := range []string{KeyCopyOf, keyCopyUntil} {
		if _, found := (*f.Deployment.Annotations)[key]; found {
			return refusal.Invalid("annotations: %s is set by faas-slice profile; remove it", key)
		}
	}
	return nil
}

// CheckSliced refuses to copy or resize a function that runs on the CPU, or on several GPUs.
func (f *Function) CheckSliced() error {
	if f.Slice == nil {
		return refusal.Invalid("%s asks for no GPU; deploy it with %s first", f.Ref, slice.KeyRequest)
	}
	if f.Slice.GPUs() > 1 {
		return refusal.Invalid("%s takes %s, and only a slice of one GPU has sizes to choose from", f.Ref, f.Slice)
	}
	return nil
}

// Copy returns the deployment of a temporary copy of f, with one replica of that size on a GPU of that model. The copy
// drops f's labels and OpenAI model name, so that no traffic finds it, and the annotations that would tie it to f's
// replicas.
func (f *Function) Copy(name string, size slice.Size, model string, now time.Time) types.FunctionDeployment {
	d := f.Resized(size)
	d.Service = name
	d.Labels = &map[string]string{LabelMin: "1", LabelMax: "1", LabelType: string(Auto), LabelZero: "false"}
	annotations := *d.Annotations
	for _, key := range []string{
		slice.KeyLimit, slice.KeyParkAfter, slice.KeyAffinity, slice.KeyAntiAffinity, slice.KeyGPUID,
		KeyCalls, KeyOpenAIModel, KeyOpenAIAliases,
	} {
		delete(annotations, key)
	}
	if f.Slice.UUID != "" {
		annotations[slice.KeyGPUID] = f.Slice.UUID
	}
	annotations[slice.KeySharing] = string(f.Slice.Mode)
	annotations[slice.KeyModel] = model
	annotations[KeyCopyOf] = f.Name
	return renewed(d, now)
}

// Renewed returns the deployment of the temporary copy f, with a lease that starts at now.
func (f *Function) Renewed(now time.Time) types.FunctionDeployment { return renewed(f.Deployment, now) }

func renewed(d types.FunctionDeployment, now time.Time) types.FunctionDeployment {
	annotations := cloned(d.Annotations)
	annotations[keyCopyUntil] = now.Add(CopyLease).UTC().Format(time.RFC3339)
	d.Annotations = &annotations
	return d
}

// Resized returns f's deployment with a slice of another size, in the same sharing mode. The function must have a
// slice.
func (f *Function) Resized(size slice.Size) types.FunctionDeployment {
	annotations := cloned(f.Deployment.Annotations)
	d := f.Deployment
	d.Annotations = &annotations
	d.Limits = withoutGPU(d.Limits)
	d.Requests = withoutGPU(d.Requests)
	annotations[slice.KeyRequest] = size.Compute.String()
	annotations[slice.KeyMemory] = size.Memory.String()
	delete(annotations, slice.KeyCount)
	delete(annotations, slice.KeyPartition)
	delete(annotations, slice.KeyLimit)
	if ask := f.Slice; ask.Mode == slice.Temporal {
		if ask.Limit > max(ask.Request, size.Compute) {
			annotations[slice.KeyLimit] = ask.Limit.String()
		} else if !ask.ParksByCheckpoint() {
			annotations[slice.KeySharing] = string(slice.Temporal)
		}
	}
	return d
}

func withoutGPU(r *types.FunctionResources) *types.FunctionResources {
	if wholeGPUsIn(r) == 0 {
		return r
	}
	return &types.FunctionResources{CPU: r.CPU, Memory: r.Memory}
}

// LabelsWithMin returns f's labels with the minimum set to replicas. An explicit maximum that is lower is raised to match.
func (f *Function) LabelsWithMin(replicas int) *map[string]string {
	labels := cloned(f.Deployment.Labels)
	if f.Scaling.Zero && isZero(labels[LabelMin]) {
		labels[LabelZero] = "true" // The minimum of 0 stood for this.
	}
	labels[LabelMin] = strconv.Itoa(replicas)
	if labels[LabelMax] != "" && f.Scaling.Max < replicas {
		labels[LabelMax] = labels[LabelMin]
	}
	return &labels
}
