package function

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kballard/go-shellquote"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

func parseWith(labels, annotations map[string]string) (*Function, error) {
	return Parse(types.FunctionDeployment{
		Service: "f", Image: "f:1", Namespace: DefaultNamespace, Labels: &labels, Annotations: &annotations,
		Requests: &types.FunctionResources{CPU: "1"},
	}, DefaultLimits())
}

func TestHPAAnnotationThatExpandsIsRefused(t *testing.T) {
	target := func(value string) string { return `[{type: Pods, pods: {target: {averageValue: ` + value + `}}}]` }
	for text, want := range map[string]string{
		"[&a " + strings.Repeat("x", 10_000) + strings.Repeat(",*a", 300) + "]": "aliases add more",
		target(`"1\x65-999999999"`):           "too long to be a quantity",
		target("\"1e-9\\\n  99999999\""):      "too long to be a quantity",
		target("!!binary MWUtOTk5OTk5OTk5"):   "too long to be a quantity",
		strings.ToUpper(target(`"1e-99999"`)): "too long to be a quantity",
	} {
		_, err := parseWith(nil, map[string]string{keyHPAMetrics: text})
		if refusal.Status(err) != http.StatusBadRequest || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gave %.200v", text, err)
		}
	}
	f, err := parseWith(map[string]string{scaleLabelPrefix + "type": "hpa"}, map[string]string{
		keyHPABehavior: "scaleUp: &rules {stabilizationWindowSeconds: 5}\nscaleDown: {<<: *rules, selectPolicy: Min}",
	})
	if err != nil || *f.HPA.Behavior.ScaleDown.StabilizationWindowSeconds != 5 {
		t.Errorf("with a merge key: %v", err)
	}
}

// A value is tried under each of faas-slice's annotations, and each label for scaling.
func FuzzAcceptedSettingIsSaneAndParsesAgain(f *testing.F) {
	for _, seed := range []string{
		"1", "true", "1.5 s", "2Gi", "25%", "a, b", "A=b,C=d", "pvc://claim/a/b", "/metrics,/debug/*", `["a", 1]`, `a 'b c'`,
		"[{type: Pods, pods: {target: {averageValue: 1}}}]", "scaleUp: {tolerance: 0.1, policies: [{type: Pods}]}",
	} {
		f.Add(seed)
	}
	keys := append(slices.Clone(ownKeys), prefixReady+"path", prefixReady+"periodSeconds", prefixHealth+"path")
	for _, name := range strings.Fields("min max type target target-proportion zero zero-duration") {
		keys = append(keys, scaleLabelPrefix+name)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, key := range keys {
			labels, annotations := map[string]string{}, map[string]string{key: value}
			if strings.HasPrefix(key, scaleLabelPrefix) {
				labels, annotations = annotations, labels
			}
			parsed, err := parseWith(labels, annotations)
			if err != nil {
				if refusal.Status(err) != http.StatusBadRequest {
					t.Fatalf("%s: %v is no refusal", key, err)
				}
				continue
			}
			server := parsed.Server
			escapes := server.Model != nil && server.Model.Claim != "" && !filepath.IsLocal("./"+server.Model.Path)
			if escapes || server.Port < 1 || server.Port > 65535 || server.ShmBytes < 0 || parsed.StartTimeout <= 0 ||
				parsed.SlowAfter < 0 || parsed.Scaling.Max < parsed.Scaling.Min || !(parsed.Scaling.Target >= 0) {
				t.Fatalf("%s: accepted %+v", key, parsed)
			}
			again, err := Parse(parsed.Deployment, DefaultLimits())
			if err != nil || again.Revision(1, nil) != parsed.Revision(1, nil) {
				t.Fatalf("%s: what is stored gives %v, or another revision", key, err)
			}
		}
	})
}

func FuzzWordsSurviveBeingWrittenAndSplitAgain(f *testing.F) {
	f.Add(`vllm serve "a b" --x=\$y '$(A)'`)
	f.Add(`["--port", 8000, true, "a\u0020b"]`)
	f.Fuzz(func(t *testing.T, text string) {
		words, err := splitWords("key", text)
		if err != nil || len(words) == 0 || !utf8.ValidString(text) {
			return
		}
		list, _ := json.Marshal(words)
		spellings := []string{string(list)}
		// A command line's own ends are trimmed, and its line ends are normalized.
		if quoted := shellquote.Join(words...); quoted == strings.TrimSpace(quoted) && !strings.Contains(quoted, "\r") {
			spellings = append(spellings, quoted)
		}
		for _, written := range spellings {
			if again, err := splitWords("key", written); err != nil || !slices.Equal(again, words) {
				t.Fatalf("%q, written as %s, gives %q, %v", words, written, again, err)
			}
		}
		escaped := strings.ReplaceAll(words[0], "$", "$$")
		if got := Expand([]string{escaped}, map[string]string{"A": "x"}); got[0] != words[0] {
			t.Fatalf("%q expands to %q", escaped, got[0])
		}
	})
}

func FuzzAcceptedQuantityIsShortAndNotNegative(f *testing.F) {
	for _, seed := range []string{"500m", " 1.5Gi", "1e99", "1e-999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quantity, ok := ParseQuantity(text)
		if ok && (quantity.Sign() < 0 || len(quantity.String()) > 200) {
			t.Fatalf("it gives %s", quantity.String())
		}
	})
}
