package function_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/openfaas/faas-provider/types"
	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

func withAnnotation(key, value string) (*function.Function, error) {
	return function.Parse(types.FunctionDeployment{
		Service: "f", Image: "f", Secrets: []string{"a", "b"}, EnvVars: map[string]string{"SET": "1"}, Annotations: &map[string]string{"faas-slice/" + key: value},
	}, function.DefaultLimits())
}

func TestWordsComeBackFromEitherSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := append([]string{"serve"}, rapid.SliceOf(rapid.StringMatching(`[ -~é\n\t]{0,8}`)).Draw(t, "words")...)
		list, _ := json.Marshal(words)
		for _, text := range []string{string(list), shellquote.Join(words...)} {
			if f, err := withAnnotation("args", text+"\n"); err != nil || !slices.Equal(f.Server.Args, words) {
				t.Fatalf("%q gives %+v, %v", text, f, err)
			}
		}
	})
}

func TestServerKeysTakeOrdinaryVariations(t *testing.T) {
	for _, c := range []struct {
		key, value string
		holds      func(function.Server) bool
	}{
		{"args", `["--port", 8000, true]`, func(s function.Server) bool { return slices.Equal(s.Args, []string{"--port", "8000", "true"}) }},
		{"args", "-a \\\r\n  -b\r\n", func(s function.Server) bool { return slices.Equal(s.Args, []string{"-a", "-b"}) }},
		{"args", ":$(port) $$(port)", func(s function.Server) bool { return slices.Equal(s.Args, []string{":8080", "$$(port)"}) }},
		{"port", " 8000\n", func(s function.Server) bool { return s.Port == 8000 }},
		{"secret-env", " A = a,\nB=b,", func(s function.Server) bool { return len(s.SecretEnv) == 2 && s.SecretEnv[0].Secret == "a" }},
		{"shm-size", "2 GiB", func(s function.Server) bool { return s.ShmBytes == 2<<30 }},
		{"model", "PVC://w//llama/./", func(s function.Server) bool { return s.Model.Claim == "w" && s.Model.Path == "llama" }},
		{"cache", "Yes", func(s function.Server) bool { return s.Cache != nil }},
		{"cache", "false", func(s function.Server) bool { return s.Cache == nil }},
	} {
		if f, err := withAnnotation(c.key, c.value); err != nil || !c.holds(f.Server) {
			t.Errorf("%s: %q gives %+v, %v", c.key, c.value, f, err)
		}
	}
}

func TestBadServerKeysAreNamedAndNoPastedSecretIsQuoted(t *testing.T) {
	for _, c := range [][2]string{
		{"port", "0"}, {"port", "65536"}, {"command", `"" x`}, {"args", `[["a"]]`}, {"args", `["\u0000"]`}, {"shm-size", "-1Gi"},
		{"model", "pvc://w/a/../.."}, {"model", "pvc://"}, {"model", "s3://bucket"}, {"cache", "/data"},
		{"secret-env", "hf_pasted"}, {"secret-env", "A=hf_pasted"}, {"secret-env", "A=a,A=b"}, {"secret-env", "SET=a"}, {"secret-env", "CUDA_VISIBLE_DEVICES=a"},
	} {
		if _, err := withAnnotation(c[0], c[1]); err == nil || !strings.HasPrefix(err.Error(), "faas-slice/"+c[0]+": ") || strings.Contains(err.Error(), "pasted") {
			t.Errorf("%q gives %v", c, err)
		}
	}
}

func TestVariableOfOursThatIsNotSetIsNoted(t *testing.T) {
	f, err := withAnnotation("args", "$(FAAS_SLICE_MODEL_DIR)/w $$(FAAS_SLICE_CACHE_DIR)")
	if err != nil || len(f.Notes) != 1 || !strings.Contains(f.Notes[0], "needs faas-slice/model") {
		t.Errorf("%+v, %v", f, err)
	}
}
