package function

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// These annotations configure an off-the-shelf server image, so that it runs as a function without being rebuilt.
const (
	KeyPort      = "faas-slice/port"
	KeyCommand   = "faas-slice/command"
	KeyArgs      = "faas-slice/args"
	KeySecretEnv = "faas-slice/secret-env"
	KeyShmSize   = "faas-slice/shm-size"
)

// These values are the same on both back ends, and the same as in OpenFaaS's faas-netes.
const (
	// defaultPort is the port on which a container serves calls, unless KeyPort names another.
	defaultPort = 8080
	// NonRootUID is the user that a container runs as if the operator asks for a non-root user.
	NonRootUID = 12000
)

// serverKeys lists the annotations that are parsed into a Server.
var serverKeys = []string{KeyPort, KeyCommand, KeyArgs, KeySecretEnv, KeyShmSize, KeyModel, KeyCache}

// Server describes how a function's program is started.
type Server struct {
	Port int
	// Command and Args, if set, replace the image's own. References such as $(VAR) in them have not been expanded yet.
	Command, Args []string
	SecretEnv     []SecretVariable
	// ShmBytes is the size of the container's /dev/shm. Zero leaves the size to the container runtime.
	ShmBytes int64
	// Model and Cache are the folders of model weights and for downloads. Each is nil if the function did not ask for
	// it.
	Model, Cache *Folder
	// Weights, where set, must be fetched into the Model folder before a replica starts.
	Weights *weights.Manifest
}

// SecretVariable is an environment variable whose value comes from a secret.
type SecretVariable struct{ Name, Secret string }

func (f *Function) readServer() error {
	annotations, s := *f.Deployment.Annotations, &f.Server
	var portErr, commandErr, argsErr error
	s.Port, portErr = PortOf(annotations)
	s.Command, commandErr = splitWords(KeyCommand, annotations[KeyCommand])
	s.Args, argsErr = splitWords(KeyArgs, annotations[KeyArgs])
	if len(s.Command) > 0 && s.Command[0] == "" {
		commandErr = refusal.Invalid("%s: its first word is empty; name the program to run", KeyCommand)
	}
	// Only a host process is given the variable port. Substituting $(port) here lets the same arguments work in a
	// container.
	if _, set := f.Deployment.EnvVars["port"]; !set && !f.OnHost() {
		port := strings.NewReplacer("$$", "$$", "$(port)", strconv.Itoa(s.Port))
		for _, words := range [][]string{s.Command, s.Args} {
			for i := range words {
				words[i] = port.Replace(words[i])
			}
		}
	}
	return cmp.Or(portErr, commandErr, argsErr, f.readSecretEnv(), f.readShmSize(), f.readFolders())
}

// unsetVariableNotes returns a note for each variable of faas-slice that the command line refers to, but
// that the function will not be given.
func (f *Function) unsetVariableNotes() (notes []string) {
	words := slices.Concat(f.Server.Command, f.Server.Args, []string{f.Process()})
	for _, v := range []struct {
		name, needs string
		given       bool
	}{
		{envModelDir, KeyModel, f.Server.Model != nil}, {envCacheDir, KeyCache, f.Server.Cache != nil},
		{EnvMemoryBytes, slice.KeyMemory, f.Slice != nil}, {EnvMemoryFraction, slice.KeyMemory, f.Slice != nil},
	} {
		if !v.given && !slices.Equal(Expand(words, nil), Expand(words, map[string]string{v.name: ""})) {
			notes = append(notes, "$("+v.name+") is passed on as it is written, as that variable needs "+v.needs)
		}
	}
	return notes
}

// PortOf returns the port that the annotations name. It returns the default port if they name none, and also with an
// error.
func PortOf(annotations map[string]string) (int, error) {
	text := strings.TrimSpace(annotations[KeyPort])
	if text == "" {
		return defaultPort, nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return defaultPort, refusal.Invalid("%s: %.80q is not a port; write a number from 1 to 65535, such as 8000",
			KeyPort, text)
	}
	return int(port), nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

func splitSecretEnv(text string) (variables []SecretVariable, err error) {
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		name, secret, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if found && variableName.MatchString(name) {
			variables = append(variables, SecretVariable{Name: name, Secret: strings.TrimSpace(secret)})
		} else if found || name != "" {
			return nil, refusal.Invalid("%s: it is not a list of variables and secrets; "+
				"write it like HF_TOKEN=hf-token,KEY=api-key", KeySecretEnv)
		}
	}
	return variables, nil
}

// readSecretEnv parses and validates KeySecretEnv. Its errors never quote what follows "=", because the user may have
// written a secret's value there in place of its name.
func (f *Function) readSecretEnv() (err error) {
	f.Server.SecretEnv, err = splitSecretEnv((*f.Deployment.Annotations)[KeySecretEnv])
	for i, v := range f.Server.SecretEnv {
		_, inEnv := f.Deployment.EnvVars[v.Name]
		isRepeated := slices.ContainsFunc(f.Server.SecretEnv[:i], func(other SecretVariable) bool {
			return other.Name == v.Name
		})
		switch {
		case slices.Contains(sliceVariables, v.Name) || slices.Contains(folderVariables, v.Name):
			return refusal.Invalid("%s: %s is set by faas-slice; remove it", KeySecretEnv, v.Name)
		case inEnv || isRepeated:
			return refusal.Invalid("%s: %s is set twice, here or under environment; keep one", KeySecretEnv, v.Name)
		case !slices.Contains(f.Deployment.Secrets, v.Secret):
			return refusal.Invalid("%s: %s must name one of the function's secrets, which are %q; "+
				"create the secret, and list it under secrets",
				KeySecretEnv, v.Name, f.Deployment.Secrets)
		}
	}
	return err
}

// InEnv reports whether the named secret is passed to the server as an environment variable.
func (s *Server) InEnv(secret string) bool {
	return slices.ContainsFunc(s.SecretEnv, func(v SecretVariable) bool { return v.Secret == secret })
}

func (f *Function) readShmSize() error {
	text := strings.TrimSpace((*f.Deployment.Annotations)[KeyShmSize])
	if text == "" {
		if f.Slice != nil {
			// A server on several GPUs runs a worker for each, and NCCL and the workers talk through /dev/shm.
			f.Server.ShmBytes = int64(slice.GiB) * int64(f.Slice.GPUs())
		}
		return nil
	}
	size, err := slice.ParseBytes(text)
	if err != nil {
		return refusal.Invalid("%s: %v", KeyShmSize, err)
	}
	if size < slice.MiB {
		return refusal.Invalid("%s: %q is under 1Mi, as no unit means bytes; write it like 2Gi", KeyShmSize, text)
	}
	f.Server.ShmBytes = int64(size)
	return nil
}
