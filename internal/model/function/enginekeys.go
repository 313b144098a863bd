package function

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// engineParkAfter is how long an engine that can park itself stays on its GPU with no call, if nothing needs its room.
const engineParkAfter = 5 * time.Minute

// Written is what the keys of a deployment that takes defaults say, before those are filled in.
type Written struct {
	types.FunctionDeployment
	// Engine is nil for a function that only has weights to fetch.
	Engine *engine.Engine
	// Source is set for weights that are to be fetched, and Folder for those that are in place. Both may be nil.
	Source *weights.Source
	Folder *Folder
	// ContextLength is 0 where the model's default applies.
	ContextLength int
	// Command and Args are the user's own words. Command comes from fprocess where the annotation is missing.
	Command, Args []string
	// fromProcess says that Command comes from fprocess, which in a container only a watchdog runs.
	fromProcess bool
	// GPUs is the number of whole GPUs that the user asks for, or -1 where that is left open.
	GPUs int
}

// ReadWritten parses the keys from which a deployment's defaults follow. It makes the checks that need no defaults, so
// that a slip is reported before a hub is asked.
func ReadWritten(d types.FunctionDeployment) (*Written, error) {
	w := &Written{FunctionDeployment: AsWritten(d), GPUs: -1}
	annotations := *w.Annotations
	delete(annotations, KeyStatus)
	var commandErr, argsErr error
	w.Command, commandErr = splitWords(KeyCommand, annotations[KeyCommand])
	if len(w.Command) == 0 && commandErr == nil {
		w.Command, commandErr = splitWords("envProcess", processOf(w.FunctionDeployment))
		w.fromProcess = len(w.Command) > 0
	}
	w.Args, argsErr = splitWords(KeyArgs, annotations[KeyArgs])
	return w, cmp.Or(
		CheckName("service", w.Service), checkKeys(*w.Labels, annotations), checkSecrets(w.Secrets),
		commandErr, argsErr, readCount(annotations, KeyContextLength, &w.ContextLength), w.readEngine(), w.readModel(), w.readGPUs(),
	)
}

func (w *Written) readEngine() (err error) {
	if name := strings.TrimSpace((*w.Annotations)[KeyEngine]); name != "" {
		w.Engine, err = engine.Parse(name)
	}
	if err != nil {
		return refusal.Invalid("%s: %v", KeyEngine, err)
	}
	return nil
}

func (w *Written) readModel() (err error) {
	text := (*w.Annotations)[KeyModel]
	if !weights.IsRemote(text) {
		w.Folder, err = readFolder(KeyModel, text)
		if err == nil && w.Folder == nil && len(w.Command)+len(w.Args) == 0 {
			err = refusal.Invalid("%s: it is missing, so the engine has nothing to serve; write it like hf://ORG/REPO", KeyModel)
		}
		return err
	}
	source, err := weights.ParseSource(text)
	if err != nil {
		return refusal.Invalid("%s: %v", KeyModel, err)
	}
	w.Source = &source
	// The provider would not see such a mirror, and would send the mirror's token to its own hub.
	variables, _ := splitSecretEnv((*w.Annotations)[KeySecretEnv]) // Parse reports a list that cannot be read.
	if slices.ContainsFunc(variables, func(v SecretVariable) bool { return v.Name == EnvHubEndpoint }) {
		return refusal.Invalid("%s: weights are not fetched from a secret %s; write that under environment", KeySecretEnv, EnvHubEndpoint)
	}
	return nil
}

func (w *Written) readGPUs() error {
	if count := wholeGPUs(w.FunctionDeployment); count > 0 {
		w.GPUs = count
	} else if w.Has(slice.KeyCount) {
		count, err := slice.ParseCount((*w.Annotations)[slice.KeyCount])
		if err != nil {
			return refusal.Invalid("%s: %v", slice.KeyCount, err)
		}
		w.GPUs = count
	}
	return nil
}

// Has tells whether the user has written any of the annotations.
func (w *Written) Has(keys ...string) bool {
	for _, key := range keys {
		if _, found := (*w.Annotations)[key]; found {
			return true
		}
	}
	return false
}

// MayPark tells whether the user has asked for parking, or has left open what happens to an idle replica.
func (w *Written) MayPark() bool { return w.Has(slice.KeyParkAfter) || !w.saysWhetherItStops() }

func (w *Written) saysWhetherItStops() bool {
	return strings.TrimSpace((*w.Labels)[LabelZero]) != "" || isZero((*w.Labels)[LabelMin])
}

// Program is what runs an engine as a host process.
func (w *Written) Program() string {
	if len(w.Command) > 0 {
		return w.Command[0]
	}
	return w.Engine.Program
}

// CheckProcess refuses an fprocess that nothing would run, since the engine's own image has no watchdog.
func (w *Written) CheckProcess(onHost bool) error {
	if !w.fromProcess || onHost || w.Image != "" {
		return nil
	}
	return refusal.Invalid("envProcess: the provider cannot run %.200q as a host process, and the image of %s ignores fprocess; "+
		"name a program on the provider's machine, or write it as %s to run it in that image", w.Program(), w.Engine.Name, KeyCommand)
}

// TakesFlags tells whether the engine's flags can be added to the command line. They go into whichever of KeyCommand and
// KeyArgs the user has left free. A watchdog's image takes neither.
func (w *Written) TakesFlags(onHost bool) bool {
	if len(w.Command) == 0 {
		return !w.Has(KeyCommand) || !w.Has(KeyArgs)
	}
	return !w.Has(KeyArgs) && (onHost || !w.fromProcess)
}

// ServedName is the first of the names by which the server knows its model.
func (w *Written) ServedName() string { return w.ServedNames()[0] }

// ServedNames are the names that the server is to know. There is at least one.
func (w *Written) ServedNames() []string {
	// Parse reports a list that cannot be read.
	if names, _ := readNameList(*w.Annotations, KeyOpenAIModel); len(names) > 0 {
		return names
	}
	return []string{w.Service}
}

// InModelFolder returns the word of a command line that stands for a path within the function's model folder.
func InModelFolder(path string) string {
	return strings.TrimSuffix("$("+envModelDir+")/"+strings.ReplaceAll(path, "$", "$$"), "/")
}

// EngineDefaults turns an engine's settings into keys. ApplyTo later leaves out those that the user has written.
func (w *Written) EngineDefaults(s engine.Settings, onHost bool) Defaults {
	d := Defaults{Image: s.Image, Env: s.Env, Notes: s.Notes, Labels: map[string]string{}, Annotations: map[string]string{}}
	set := func(key, value string) {
		if value != "" {
			d.Annotations[key] = value
		}
	}
	if onHost {
		d.Image = HostImage
	} else {
		set(KeyPort, strconv.Itoa(s.Port))
	}
	switch {
	case !w.TakesFlags(onHost):
	case w.Has(KeyArgs):
		set(KeyCommand, joinWords(slices.Concat(s.Command, s.Args)))
	case len(w.Command) == 0:
		set(KeyCommand, joinWords(s.Command))
		set(KeyArgs, joinWords(s.Args))
	default:
		set(KeyArgs, joinWords(s.Args))
	}
	if w.EnvVars["ready_path"] == "" {
		set(prefixReady+"path", s.ReadyPath)
	}
	if s.StartTimeout > 0 {
		set(KeyStartTimeout, s.StartTimeout.String())
	}
	set(KeyOpenAIModel, w.ServedName())
	set(KeyPassivePaths, strings.Join(s.PassivePaths, ","))
	set(KeyAllowedPaths, strings.Join(s.AllowedPaths, ","))
	set(slice.KeyParkPath, s.ParkPath)
	set(slice.KeyWakePath, s.WakePath)
	switch {
	case s.ParkPath != "":
		set(slice.KeyParkAfter, engineParkAfter.String())
	case !w.Has(slice.KeyParkAfter) && !w.saysWhetherItStops():
		d.Labels[LabelZero] = "true"
	}
	return d
}

// joinWords is the inverse of splitWords.
func joinWords(words []string) string {
	if len(words) == 0 {
		return ""
	}
	text, _ := json.Marshal(words) // Any list of texts can be encoded.
	return string(text)
}
