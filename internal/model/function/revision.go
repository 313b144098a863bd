package function

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"strings"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Desired is what a back end stores beside a deployment.
type Desired struct {
	Count
	// Deploys counts the deploys that replaced the replicas.
	Deploys int `json:"deploys"`
	// Pushes counts those among them that changed nothing, and so are taken to bring new code under the same tag.
	Pushes int `json:"pushes,omitempty"`
	// Amended says that the last change was an Edit. A deploy that repeats it only brings the user's file up to date.
	Amended bool `json:"amended,omitempty"`
}

// First is the state of a function that has just been created.
func (f *Function) First() Desired { return Desired{Count: Count{Replicas: f.Scaling.Min}, Deploys: 1} }

// After gives the state once f has been deployed over an older version.
// The count is kept. The replicas are replaced, since the same tag may hold new code,
// except where only live keys changed, or nothing did and the image is pinned by digest.
func (f *Function) After(old types.FunctionDeployment, was Desired) Desired {
	next := f.Amended(old, was)
	pushed := hash(old) == hash(f.Deployment) && !f.pinned()
	if next.Amended = false; pushed || !f.SameReplicas(old) {
		next.Deploys++
	}
	if pushed && !was.Amended {
		next.Pushes++
	}
	return next
}

// Amended gives the state after an Edit, which replaces the replicas only where the revision's own inputs change.
func (f *Function) Amended(old types.FunctionDeployment, was Desired) Desired {
	was.Count, was.Amended = f.updated(was.Count, cloned(old.Labels)), true
	return was
}

// SameReplicas tells whether an older version differs in live keys at most.
func (f *Function) SameReplicas(old types.FunctionDeployment) bool {
	return hash(withoutLiveKeys(old)) == hash(withoutLiveKeys(f.Deployment))
}

// Code identifies what a replica runs, whatever its slice, its labels and its other annotations. Template is as for Revision.
func (f *Function) Code(pushes int, template any) string {
	const version, length = 1, 12
	d := f.Deployment
	return hash([]any{
		version, pushes, template, d.Image, d.EnvProcess, nonNil(d.EnvVars), f.Server.Command, f.Server.Args, (*d.Annotations)[KeyModel],
	})[:length]
}

// Revision identifies the replicas that a function should have. Template is anything else that the user wrote
// and the deployment does not show, such as a SharePod's podSpec.
func (f *Function) Revision(deploys int, template any) string {
	// Whatever changes this hash replaces every running replica, so it lists its inputs and carries a version.
	const version, length = 1, 8
	d := withoutLiveKeys(f.Deployment)
	return hash([]any{
		version, deploys, template, d.Image, d.EnvProcess, nonNil(d.EnvVars), d.Labels, d.Annotations,
	})[:length]
}

// Lasting gives the labels and annotations that are fixed for a replica's life.
func (f *Function) Lasting() (labels, annotations map[string]string) {
	d := withoutLiveKeys(f.Deployment)
	return *d.Labels, *d.Annotations
}

func withoutLiveKeys(d types.FunctionDeployment) types.FunctionDeployment {
	labels, annotations := cloned(d.Labels), cloned(d.Annotations)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, labelScale) })
	delete(annotations, keyRouting)
	delete(annotations, keySlowAfter)
	delete(annotations, keyHPAMetrics)
	delete(annotations, keyHPABehavior)
	delete(annotations, KeyCalls)
	delete(annotations, KeyOpenAIModel)
	delete(annotations, keyCopyUntil)
	d.Labels, d.Annotations = &labels, &annotations
	// Whether it is temporal, and whether it parks, are fixed when a replica starts.
	if ask, _ := parseSlice(d); ask != nil && ask.Mode == slice.Temporal {
		delete(annotations, slice.KeyRequest)
		delete(annotations, slice.KeyLimit)
		annotations[slice.KeySharing] = string(slice.Temporal)
		if ask.ParkAfter > 0 {
			annotations[slice.KeyParkAfter] = "set"
		}
	}
	return d
}

func nonNil(m map[string]string) map[string]string { return cloned(&m) }

func hash(value any) string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(value) // The values are decoded JSON, and a hash takes any write.
	return hex.EncodeToString(digest.Sum(nil))
}
