package function

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// The annotations that run a stock image.
const (
	KeyPort      = "faas-slice/port"
	KeyCommand   = "faas-slice/command"
	KeyArgs      = "faas-slice/args"
	KeySecretEnv = "faas-slice/secret-env"
	KeyShmSize   = "faas-slice/shm-size"
)

// What a function's container has in common on both back ends, as on faas-netes.
const (
	// defaultPort is where it serves calls.
	defaultPort = 8080
	// NonRootUID is its user where the operator asks for one that is not root.
	NonRootUID = 12000
)

// serverKeys change what a replica runs.
var serverKeys = []string{KeyPort, KeyCommand, KeyArgs, KeySecretEnv, KeyShmSize, KeyModel, KeyCache}

// Server is how a function's program is run.
type Server struct {
	Port int
	// Command and Args replace the image's where they are set. Their $(VAR)s are yet to be expanded.
	Command, Args []string
	SecretEnv     []SecretVariable
	// ShmBytes is the size of its own /dev/shm; 0 leaves that to the container runtime.
	ShmBytes int64
	// Model and Cache are nil where it has none.
	Model, Cache *Folder
}

// SecretVariable is a variable whose value is a secret's.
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
	// A host process has $port. With this, one line of arguments serves a container too.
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

// unsetVariables names those of faas-slice that its command or arguments use, and that it is not given.
func (f *Function) unsetVariables() (notes []string) {
	words := slices.Concat(f.Server.Command, f.Server.Args)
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

// PortOf gives the port that these annotations name.
func PortOf(annotations map[string]string) (int, error) {
	text := strings.TrimSpace(annotations[KeyPort])
	if text == "" {
		return defaultPort, nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return defaultPort, refusal.Invalid("%s: %.80q is not a port; write a number from 1 to 65535, such as 8000", KeyPort, text)
	}
	return int(port), nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

func splitSecretEnv(text string) (variables []SecretVariable, err error) {
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		name, secret, found := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); found && variableName.MatchString(name) {
			variables = append(variables, SecretVariable{Name: name, Secret: strings.TrimSpace(secret)})
		} else if found || name != "" {
			return nil, refusal.Invalid("%s: it is not a list of variables and secrets; write it like HF_TOKEN=hf-token,KEY=api-key", KeySecretEnv)
		}
	}
	return variables, nil
}

// readSecretEnv quotes no more than a variable's name, as the user may have written a value in place of a secret's name.
func (f *Function) readSecretEnv() (err error) {
	f.Server.SecretEnv, err = splitSecretEnv((*f.Deployment.Annotations)[KeySecretEnv])
	for i, v := range f.Server.SecretEnv {
		switch _, inEnv := f.Deployment.EnvVars[v.Name]; {
		case slices.Contains(sliceVariables, v.Name) || slices.Contains(folderVariables, v.Name):
			return refusal.Invalid("%s: %s is set by faas-slice; remove it", KeySecretEnv, v.Name)
		case inEnv || slices.ContainsFunc(f.Server.SecretEnv[:i], func(other SecretVariable) bool { return other.Name == v.Name }):
			return refusal.Invalid("%s: %s is set twice, here or under environment; keep one", KeySecretEnv, v.Name)
		case !slices.Contains(f.Deployment.Secrets, v.Secret):
			return refusal.Invalid("%s: %s must name one of the function's secrets, which are %q; create the secret, and list it under secrets",
				KeySecretEnv, v.Name, f.Deployment.Secrets)
		}
	}
	return err
}

// InEnv tells whether a secret is given as a variable.
func (s *Server) InEnv(secret string) bool {
	return slices.ContainsFunc(s.SecretEnv, func(v SecretVariable) bool { return v.Secret == secret })
}

func (f *Function) readShmSize() error {
	text := strings.TrimSpace((*f.Deployment.Annotations)[KeyShmSize])
	if text == "" {
		if f.Slice != nil {
			f.Server.ShmBytes = int64(slice.GiB)
		}
		return nil
	}
	size, err := slice.ParseBytes(text)
	if err != nil {
		return refusal.Invalid("%s: %v", KeyShmSize, err)
	} else if size < slice.MiB {
		return refusal.Invalid("%s: %q is under 1Mi, as no unit means bytes; write it like 2Gi", KeyShmSize, text)
	}
	f.Server.ShmBytes = int64(size)
	return nil
}
