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

// Desired is the state that a back end stores with a function's deployment: its replica count and its deploy counters.
type Desired struct {
	Count
	// Deploys counts the deploys that replaced the replicas. It is an input of the revision.
	Deploys int `json:"deploys"`
	// Pushes counts the deploys that changed nothing in the deployment, and so are assumed to bring new code under the
	// same image tag. It is an input of the code hash.
	Pushes int `json:"pushes,omitempty"`
	// Amended says that the last change was an Edit, such as a resize. If the next deploy is identical to the edited
	// deployment, the user has only updated their own file to match, so that deploy does not count in Pushes.
	Amended bool `json:"amended,omitempty"`
}

// InitialDesired returns the desired state of a function that has just been created.
func (f *Function) InitialDesired() Desired {
	return Desired{Count: Count{Replicas: f.Scaling.Min}, Deploys: 1}
}

// DesiredAfterDeploy returns the desired state once f has been deployed over the deployment old. The replica count is kept. The
// replicas are replaced, since the same image tag may now have new code. They are kept only if the deploy changed
// nothing but hot-reloaded keys (see withoutHotReloadKeys), or changed nothing at all and the image is pinned by
// digest.
func (f *Function) DesiredAfterDeploy(old types.FunctionDeployment, previous Desired) Desired {
	next := f.DesiredAfterEdit(old, previous)
	// A deploy counts as unchanged whether it comes from faas-cli, from the same stack or from another.
	mayHaveNewCode := hash(withoutStack(old)) == hash(withoutStack(f.Deployment)) && !f.pinnedByDigest()
	next.Amended = false
	if mayHaveNewCode || !f.SameReplicas(old) {
		next.Deploys++
	}
	if mayHaveNewCode && !previous.Amended {
		next.Pushes++
	}
	return next
}

func withoutStack(d types.FunctionDeployment) types.FunctionDeployment {
	d.Annotations = new(cloned(d.Annotations))
	delete(*d.Annotations, KeyStack)
	return d
}

// DesiredAfterEdit returns the desired state once an Edit has turned the deployment old into f. Unlike a deploy, an edit leaves
// Deploys alone, so it replaces the replicas only if it changes another input of the revision.
func (f *Function) DesiredAfterEdit(old types.FunctionDeployment, previous Desired) Desired {
	previous.Count = f.countAfterUpdate(previous.Count, cloned(old.Labels))
	previous.Amended = true
	return previous
}

// SameReplicas reports whether f differs from the deployment old only in keys that apply without restarting a replica.
func (f *Function) SameReplicas(old types.FunctionDeployment) bool {
	return hash(withoutHotReloadKeys(old)) == hash(withoutHotReloadKeys(f.Deployment))
}

// CodeHash returns a hash of what a replica runs: its image, command, variables and model. The slice, the labels and the
// other annotations do not affect it. The argument template is the same as for Revision.
func (f *Function) CodeHash(pushes int, template any) string {
	const version, length = 1, 12
	d := f.Deployment
	model := (*d.Annotations)[KeyModel]
	if f.Server.Weights != nil {
		model = f.Server.Weights.ID()
	}
	return hash([]any{
		version, pushes, template, d.Image, d.EnvProcess, nonNil(d.EnvVars), f.Server.Command, f.Server.Args, model,
	})[:length]
}

// Revision returns a hash that identifies the replicas which the function should have. The argument template is
// anything else that the user wrote and that the deployment does not show, such as a SharePod's podSpec.
func (f *Function) Revision(deploys int, template any) string {
	// Any change to this hash replaces every running replica, so its inputs are listed explicitly and carry a version.
	const version, length = 1, 8
	d := withoutHotReloadKeys(f.Deployment)
	return hash([]any{
		version, deploys, template, d.Image, d.EnvProcess, nonNil(d.EnvVars), d.Labels, d.Annotations,
	})[:length]
}

// ImmutableMetadata returns the labels and annotations that cannot change during a replica's life.
func (f *Function) ImmutableMetadata() (labels, annotations map[string]string) {
	d := withoutHotReloadKeys(f.Deployment)
	return *d.Labels, *d.Annotations
}

// withoutHotReloadKeys returns d without the labels and annotations that can change while a replica keeps running:
// those for scaling, routing, dependencies, the model names, a copy's lease, and a temporal slice's time share.
func withoutHotReloadKeys(d types.FunctionDeployment) types.FunctionDeployment {
	labels, annotations := cloned(d.Labels), cloned(d.Annotations)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, scaleLabelPrefix) })
	delete(annotations, keyRouting)
	delete(annotations, keySlowAfter)
	delete(annotations, KeyPassivePaths)
	delete(annotations, keyHPAMetrics)
	delete(annotations, keyHPABehavior)
	delete(annotations, KeyCalls)
	delete(annotations, KeyOpenAIModel)
	delete(annotations, KeyOpenAIAliases)
	delete(annotations, keyCopyUntil)
	delete(annotations, KeyStack)
	// The defaults are among the other keys. Of their record, only the weights make a difference to a replica.
	if defaults := DefaultsOf(&annotations); defaults != nil && defaults.Weights != nil {
		annotations[KeyWeights] = defaults.Weights.ID()
	}
	delete(annotations, KeyDefaults)
	d.Labels, d.Annotations = &labels, &annotations
	// A temporal slice's share and parking delay can change, but whether it is temporal and whether it parks are fixed
	// when a replica starts. A slice that does not parse keeps all its keys.
	ask, _ := parseSlice(d)
	if ask != nil && ask.Mode == slice.Temporal {
		delete(annotations, slice.KeyRequest)
		delete(annotations, slice.KeyLimit)
		annotations[slice.KeySharing] = string(slice.Temporal)
	}
	if ask != nil && ask.ParkAfter > 0 {
		annotations[slice.KeyParkAfter] = "set"
	}
	return d
}

func nonNil(m map[string]string) map[string]string { return cloned(&m) }

func hash(value any) string {
	digest := sha256.New()
	// Encoding cannot fail: the values were decoded from JSON, and a hash accepts every write.
	_ = json.NewEncoder(digest).Encode(value)
	return hex.EncodeToString(digest.Sum(nil))
}
