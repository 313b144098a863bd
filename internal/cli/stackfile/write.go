package stackfile

import (
	"io"
	"strings"

	"github.com/openfaas/faas-provider/types"
	"go.yaml.in/yaml/v3"
)

// escapeSubstitution keeps a text as it is when ${VAR} is filled in, which halves each $$ and each \\.
var escapeSubstitution = strings.NewReplacer("$", "$$", `\`, `\\`)

// Write prints a stack.yml of one function, which has no more than a namespace, annotations, variables and secrets.
func Write(w io.Writer, d types.FunctionDeployment) error {
	type written struct {
		Namespace   string             `yaml:"namespace,omitempty"`
		Annotations *map[string]string `yaml:"annotations,omitempty"`
		Environment map[string]string  `yaml:"environment,omitempty"`
		Secrets     []string           `yaml:"secrets,omitempty"`
	}
	var text strings.Builder
	text.WriteString("provider:\n  name: openfaas\n")
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	functions := map[string]written{d.Service: {d.Namespace, d.Annotations, d.EnvVars, d.Secrets}}
	if err := encoder.Encode(map[string]any{"functions": functions}); err != nil {
		return err
	}
	_, err := escapeSubstitution.WriteString(w, text.String())
	return err
}
