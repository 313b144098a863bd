package function

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/openfaas/faas-provider/types"
)

// EnvProcess is the variable from which an OpenFaaS watchdog takes its command.
const EnvProcess = "fprocess"

// Process returns the function's fprocess, as it was written.
func (f *Function) Process() string { return processOf(f.Deployment) }

func processOf(d types.FunctionDeployment) string { return cmp.Or(d.EnvProcess, d.EnvVars[EnvProcess]) }

// processReference matches $(VAR) and $$(VAR), and $$ so that its second half does not begin a reference.
var processReference = regexp.MustCompile(`\$\$?\([^()$]*\)|\$\$`)

// rewriteProcess replaces each $(VAR) of an fprocess that lookUp knows, and turns its $$(VAR) into $(VAR). Unlike in a
// command, all else stays as it is, since fprocess is often a shell's script, in which $$ and $(date) have a meaning.
// The text between the references goes through escape.
func rewriteProcess(text string, lookUp func(name string) (string, bool), escape func(string) string) string {
	var out strings.Builder
	from := 0
	for _, match := range processReference.FindAllStringIndex(text, -1) {
		reference := text[match[0]:match[1]]
		name := strings.Trim(reference, "$()")
		value, known := lookUp(name)
		if !known || name == "" || name == EnvProcess {
			continue
		}
		if strings.HasPrefix(reference, "$$") {
			value = escape(reference[1:])
		}
		out.WriteString(escape(text[from:match[0]]) + value)
		from = match[1]
	}
	return out.String() + escape(text[from:])
}

// expandProcess substitutes variables in the words of an fprocess. It has the same bound as Expand.
func expandProcess(words []string, env map[string]string) (expanded []string) {
	substituted := 0
	lookUp := func(name string) (string, bool) {
		value, found := env[name]
		substituted += len(value)
		return value, found && substituted-len(value) < maxSubstitutedBytes
	}
	for _, word := range words {
		expanded = append(expanded, rewriteProcess(word, lookUp, func(text string) string { return text }))
	}
	return expanded
}

// ContainerProcess returns the value of a container's variable fprocess, given its other variables.
func (f *Function) ContainerProcess(env map[string]string) string {
	env = nonNil(env)
	if _, set := env["port"]; !set {
		env["port"] = strconv.Itoa(f.Server.Port)
	}
	return expandProcess([]string{f.Process()}, env)[0]
}

// KubeletProcess returns the text that a kubelet expands to ContainerProcess, in a container that has the variables
// for which has is true.
func (f *Function) KubeletProcess(has func(name string) bool) string {
	return rewriteProcess(f.Process(), func(name string) (string, bool) {
		if name == "port" && !has(name) {
			return strconv.Itoa(f.Server.Port), true
		}
		return "$(" + name + ")", has(name)
	}, strings.NewReplacer("$", "$$").Replace)
}
