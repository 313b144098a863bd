package stackfile

import (
	"maps"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/openfaas/faas-provider/types"
	"github.com/openfaas/go-sdk/stack"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

const head = "provider: {name: openfaas}\nfunctions:\n"

// problemsOf reads a stack, and checks its functions as a provider would.
func problemsOf(text string) string {
	var in Input
	in.Read("f.yml", strings.NewReader(text))
	for _, e := range in.Entries {
		if _, err := function.Parse(e.Deployment, function.DefaultLimits()); err != nil {
			in.Fail(e.Source, err)
		}
	}
	var out strings.Builder
	in.WriteProblems(&out)
	return strings.TrimSpace(out.String())
}

func TestFieldAtTheWrongDepthIsToldSo(t *testing.T) {
	const a = head + "  a:\n    image: f\n"
	for text, want := range map[string]string{
		a + "  labels:\n    team: x":        "error: f.yml:5: labels is a field of a function, but is indented as if it were a function",
		a + "  secrets:\n  - key":           "error: f.yml:5: secrets is a field of a function",
		a + "  fprocess: cat":               "error: f.yml:5: fprocess is a field of a function",
		a + "  kubeshare/gpu_mem: 1Gi":      "error: f.yml:5: kubeshare/gpu_mem is indented as if it were a function; indent it under its function's annotations",
		a + "    com.openfaas.scale.min: 2": "warning: f.yml:5: a: com.openfaas.scale.min is ignored, as there is no such field; indent it under its function's labels",
		a + "labels: {team: x}":             "warning: f.yml:5: labels is ignored, as there is no such field; indent it under its function's name",
		a + "  labels: {image: labeller}":   "",
	} {
		if got := problemsOf(text); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s\ngives %s", text, got)
		}
	}
	for field := range reflect.TypeFor[stack.Function]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "-" && !function.IsStackField(name) {
			t.Errorf("faas-cli has the field %s", name)
		}
	}
}

func TestSyntaxErrorNamesWhatAnEditorHides(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\n" + head + "```": "remove the lines", head + "  a:\n    image:\u00a0f\n    lang: go": "no-break", head + "\ta:": "tabs",
	} {
		if got := problemsOf(text); !strings.Contains(got, want) {
			t.Errorf("%s\ngives %s", text, got)
		}
	}
}

func TestErrorNamesTheVariableThatItComesFrom(t *testing.T) {
	for name, value := range map[string]string{
		"MEM": "lots", "TAG": "1", "NAME": "My_Fn", "COLON": "a: b", "LIST": "[a]", "EMPTY": "", "LINES": "a\n  b", "MIN": "x",
	} {
		t.Setenv(name, value)
	}
	for functions, want := range map[string]string{
		"  a: {image: 'f:${TAG}', annotations: {kubeshare/gpu_mem: ${MEM}}}":                  "(kubeshare/gpu_mem comes from ${MEM})",
		"  a: {image: f, environment: &e {kubeshare/gpu_mem: ${MEM}}}":                        "(kubeshare/gpu_mem comes from ${MEM})",
		"  a: {image: f, environment: {A: '${LINES}'}, limits: {memory: '${MEM}'}}":           "(memory comes from ${MEM})",
		"  a: {image: f, labels: {com.openfaas.scale.min: ${MIN}}}":                           "(com.openfaas.scale.min comes from ${MIN})",
		"  a:\n    image: ${NO_SUCH_IMAGE}":                                                   "(image comes from ${NO_SUCH_IMAGE}, which is not set)",
		"  a:\n    image: ${EMPTY}":                                                           "(image comes from ${EMPTY}, which is empty)",
		"  a:\n    image: ${LIST}":                                                            "(image comes from ${LIST})",
		"  a: {image: f, secrets: [${NAME}]}":                                                 "(secrets comes from ${NAME})",
		"  ${NAME}: {image: f}":                                                               "(name comes from ${NAME})",
		"  b: {image: f}\n  a: {<<: {annotations: {faas-slice/port: ${MEM^^}}}, image: f}":    "(faas-slice/port comes from ${MEM})",
		"  a:\n    image: f:${TAG}\n    fprocess: ${COLON}":                                   "that comes from the value of ${COLON}, which is put",
		"  a: {image: 'f:${TAG}', annotations: {kubeshare/gpu_mem: lots}} # ${MEM}":           "",
		"  a: {image: f, annotations: {kubeshare/gpu_request: ${TAG}, faas-slice/prot: '1'}}": "",
		"  a:\n    image: f:${TAG}\n    fprocess: a: b":                                       "",
	} {
		got := problemsOf(head + functions)
		if !strings.HasPrefix(got, "error: ") || !strings.Contains(got, want) || strings.Count(got, "${") != strings.Count(want, "${") {
			t.Errorf("%s\ngives %s", functions, got)
		}
	}
}

func FuzzWrittenStackReadsBackTheSame(f *testing.F) {
	for _, text := range []string{"file:///a b/${HOME}/$$/é.gguf", `["--stop","\\n","a\/b\\\\"]`, "0", "a: #b", "$(port)"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			t.Skip("run writes no such value")
		}
		annotations := map[string]string{function.KeyArgs: text}
		var file strings.Builder
		if err := Write(&file, types.FunctionDeployment{Service: "f", Annotations: &annotations}); err != nil {
			t.Fatal(err)
		}
		var in Input
		in.Read("f.yml", strings.NewReader(file.String()))
		if len(in.Errors)+len(in.Warnings) > 0 || !maps.Equal(*in.Entries[0].Deployment.Annotations, annotations) {
			t.Errorf("%s reads as %+v", &file, in)
		}
	})
}
