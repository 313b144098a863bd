package function_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// naming parses a function with these names, and with any aliases that follow a "|".
func naming(model string) (*function.Function, error) {
	names, aliases, _ := strings.Cut(model, "|")
	annotations := map[string]string{function.KeyOpenAIModel: names, function.KeyOpenAIAliases: aliases, slice.KeyRequest: "0.5"}
	return function.Parse(types.FunctionDeployment{Service: "f", Image: "f", Annotations: &annotations}, function.DefaultLimits())
}

func TestModelsNamesAreThoseInUse(t *testing.T) {
	for _, name := range []string{"meta-llama/Llama-3.1-8B", "qwen2.5:7b", " /models/a_b.gguf\n", "ft:org@rev+1", ""} {
		if f, err := naming(name); err != nil || f.OpenAIModel != strings.TrimSpace(name) {
			t.Errorf("%q gave %v", name, err)
		}
	}
	for _, name := range []string{"a,b c", "a b", `"a"`, "a?b", strings.Repeat("a", function.MaxModelNameBytes+1)} {
		if _, err := naming(name); !strings.HasPrefix(fmt.Sprint(err), function.KeyOpenAIModel) {
			t.Errorf("%q gave %v", name, err)
		}
	}
}

func TestModelsNameAppliesLiveAndIsNotCopied(t *testing.T) {
	old, _ := naming("old")
	f, _ := naming("new,other|alias")
	if !f.SameReplicas(old.Deployment) {
		t.Error("a new name replaces the replicas")
	}
	duplicate := f.Copy("copy", slice.Size{Compute: 250, Memory: slice.GiB}, "H100", time.Now())
	if names := function.ModelNamesOf(f.Ref, duplicate.Annotations, time.Now()); len(names) > 0 {
		t.Errorf("a copy is named %v", names)
	}
}

func TestListsOfNamesAndAliases(t *testing.T) {
	many := make([]string, 501)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	for written, want := range map[string]string{
		"a, b,\n c,a,|x\ny, a":  "a=a b=b c=c x=a y=a ",
		"|x":                    "faas-slice/openai-aliases has no effect without faas-slice/openai-model",
		"a|x y":                 `faas-slice/openai-aliases: "x y" is not a model's name`,
		"a,b|b":                 `"b" would stand for "a"`,
		strings.Join(many, ","): "more than 500 names",
	} {
		var got string
		if f, err := naming(written); err != nil {
			got = err.Error()
		} else {
			for _, name := range f.ModelNames() {
				got += name.Model + "=" + name.Served() + " "
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.40q gave %q", written, got)
		}
	}
}

// FuzzModelNames checks that the claims which are read from any annotations are distinct, and are written back as they are.
func FuzzModelNames(f *testing.F) {
	f.Add("a, b,a", "c\nd,a")
	f.Fuzz(func(t *testing.T, names, aliases string) {
		annotations := map[string]string{function.KeyOpenAIModel: names, function.KeyOpenAIAliases: aliases}
		claims, seen := function.ModelNamesOf(function.Ref{}, &annotations, time.Time{}), map[string]bool{"": true}
		for _, claim := range claims {
			if seen[claim.Model] || strings.ContainsAny(claim.Model, "\"\\\r\n ,") {
				t.Errorf("it claims %q", claim.Model)
			}
			seen[claim.Model] = true
		}
		function.SetModelNames(annotations, claims)
		if again := function.ModelNamesOf(function.Ref{}, &annotations, time.Time{}); !slices.Equal(again, claims) {
			t.Errorf("%v became %v", claims, again)
		}
	})
}
