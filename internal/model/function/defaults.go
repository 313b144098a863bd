package function

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

const (
	// KeyEngine names the model server whose image, arguments and paths are filled in.
	KeyEngine = "faas-slice/engine"
	// KeyContextLength is the most tokens of one call, from which an engine's memory follows.
	KeyContextLength = "faas-slice/context-length"
	// KeyDefaults has a function's Defaults as JSON. Only faas-slice writes it.
	KeyDefaults = "faas-slice/defaults"
	// KeyStack names the stack that "faas-slice apply" deployed the function from.
	KeyStack = "faas-slice/stack"
)

// Defaults are what faas-slice adds at a deploy to a function with an engine, or with weights to fetch. The added keys are
// stored among the user's own, so the function is an ordinary one from then on, and a later release with other defaults
// does not restart it. This record tells the two apart.
type Defaults struct {
	// For is a hash of the user's keys from which the defaults were worked out.
	For         string            `json:"for"`
	Image       string            `json:"image,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Env         map[string]string `json:"environment,omitempty"`
	// Weights are the files to fetch, at the revision that is pinned. It is nil for weights in a folder.
	Weights *weights.Manifest `json:"weights,omitempty"`
	// Files are those that the engine needs of weights in a folder. A container is given only these.
	Files []string `json:"files,omitempty"`
	// Memory is the estimate for the engine, or nil where there is none.
	Memory *weights.Need `json:"memory,omitempty"`
	// Notes are remarks for the function's status.
	Notes []string `json:"notes,omitempty"`
}

// ErrNeedsDefaults is why Parse refuses a deployment that takes defaults, and has none for its present keys. Only a
// SharePod that was written past the API is ever in that state, until its reconciler has filled them in.
var ErrNeedsDefaults = refusal.Invalid("its engine's settings and its weights have not been looked up yet")

// TakesDefaults tells whether a deployment has an engine, or weights to fetch.
func TakesDefaults(d types.FunctionDeployment) bool {
	return d.Annotations != nil &&
		(strings.TrimSpace((*d.Annotations)[KeyEngine]) != "" || weights.IsRemote((*d.Annotations)[KeyModel]))
}

// DefaultsOf reads the record in a function's annotations. It returns nil where there is none, or it cannot be read.
func DefaultsOf(annotations *map[string]string) *Defaults {
	var defaults Defaults
	if annotations == nil || json.Unmarshal([]byte((*annotations)[KeyDefaults]), &defaults) != nil {
		return nil
	}
	return &defaults
}

// AsWritten returns a deployment without what was filled in. A value that someone has changed since is theirs, and stays.
func AsWritten(d types.FunctionDeployment) types.FunctionDeployment {
	defaults := cmp.Or(DefaultsOf(d.Annotations), &Defaults{})
	without := func(values, filled map[string]string) map[string]string {
		maps.DeleteFunc(values, func(key, value string) bool {
			was, found := filled[key]
			return found && was == value
		})
		return values
	}
	d.Labels = new(without(cloned(d.Labels), defaults.Labels))
	d.Annotations = new(without(cloned(d.Annotations), defaults.Annotations))
	delete(*d.Annotations, KeyDefaults)
	d.EnvVars = without(maps.Clone(d.EnvVars), defaults.Env)
	// faas-cli adds its default tag even to an image that is missing.
	if image := strings.TrimSpace(d.Image); image == defaults.Image || image == ":latest" {
		d.Image = ""
	}
	return d
}

// ApplyTo returns the deployment that a user has written, with the defaults for the keys that it lacks, and their record.
func (defaults Defaults) ApplyTo(written types.FunctionDeployment) types.FunctionDeployment {
	fill := func(own, offered map[string]string) (all, filled map[string]string) {
		filled = maps.Clone(offered)
		maps.DeleteFunc(filled, func(key, _ string) bool {
			_, isOwn := own[key]
			return isOwn
		})
		all = nonNil(own)
		maps.Copy(all, filled)
		return all, filled
	}
	d := written
	d.Labels, d.Annotations = new(map[string]string), new(map[string]string)
	*d.Labels, defaults.Labels = fill(cloned(written.Labels), defaults.Labels)
	*d.Annotations, defaults.Annotations = fill(cloned(written.Annotations), defaults.Annotations)
	if len(defaults.Env) > 0 {
		d.EnvVars, defaults.Env = fill(written.EnvVars, defaults.Env)
	}
	if written.Image != "" {
		defaults.Image = ""
	}
	d.Image = cmp.Or(written.Image, defaults.Image)
	defaults.For = defaultsInputs(written)
	(*d.Annotations)[KeyDefaults] = defaults.text()
	return d
}

func (defaults *Defaults) text() string {
	text, _ := json.Marshal(defaults) // It holds only texts and numbers.
	return string(text)
}

// defaultsInputs hashes the parts of a deployment, as it was written, that its defaults follow from. The hash is stored,
// so any change to it would make every deployed function with an engine invalid.
func defaultsInputs(written types.FunctionDeployment) string {
	const version, length = 1, 12
	annotations, labels := cloned(written.Annotations), cloned(written.Labels)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		isOurs := strings.HasPrefix(key, "faas-slice/") || strings.HasPrefix(key, "kubeshare/") || key == prefixReady+"path"
		return !isOurs || slices.Contains([]string{KeyStatus, KeyStack, KeyCalls, keyRouting, keyCopyUntil, KeyOpenAIAliases}, key)
	})
	return hash([]any{
		version, annotations, strings.TrimSpace(written.Image), strings.TrimSpace(labels[LabelZero]), isZero(labels[LabelMin]),
		processOf(written), written.EnvVars[EnvHubEndpoint], written.EnvVars["ready_path"], wholeGPUs(written),
	})[:length]
}

// keepingDefaults returns an edited deployment whose defaults count as up to date, so that an edit fetches nothing new.
func keepingDefaults(edited types.FunctionDeployment) types.FunctionDeployment {
	defaults := DefaultsOf(edited.Annotations)
	if defaults == nil {
		return edited
	}
	defaults.For = defaultsInputs(AsWritten(edited))
	edited.Annotations = new(cloned(edited.Annotations))
	(*edited.Annotations)[KeyDefaults] = defaults.text()
	return edited
}

// readDefaults returns the record of a deployment that takes defaults, and nil for any other deployment.
func readDefaults(d types.FunctionDeployment) (*Defaults, error) {
	annotations := *d.Annotations
	if annotations[KeyContextLength] != "" && annotations[KeyEngine] == "" {
		return nil, refusal.Invalid("%s has no effect without %s; set that, or give your server its own flag", KeyContextLength, KeyEngine)
	}
	defaults := DefaultsOf(d.Annotations)
	if _, recorded := annotations[KeyDefaults]; !recorded && !TakesDefaults(d) {
		return nil, nil
	}
	if defaults == nil || defaults.For != defaultsInputs(AsWritten(d)) {
		return nil, ErrNeedsDefaults
	}
	if !weights.IsRemote(annotations[KeyModel]) {
		defaults.Weights = nil
	} else if defaults.Weights == nil {
		return nil, ErrNeedsDefaults
	} else if err := defaults.Weights.Check(); err != nil {
		return nil, refusal.Invalid("%s: %v; remove this annotation, which faas-slice writes", KeyDefaults, err)
	}
	return defaults, nil
}

// withoutFileLists shortens the record in a function's annotations for those who read it, by leaving out the lists of files.
func withoutFileLists(annotations map[string]string) {
	if defaults := DefaultsOf(&annotations); defaults != nil {
		defaults.Files = nil
		if defaults.Weights != nil {
			defaults.Weights.Files = nil
		}
		annotations[KeyDefaults] = defaults.text()
	}
}
