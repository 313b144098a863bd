package plan_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/cli/plan"
)

func readErrors(text string) []plan.Problem {
	var input plan.Input
	input.Read("f.yml", strings.NewReader(text))
	return input.Errors
}

func TestSmallFileThatExpandsIsRefused(t *testing.T) {
	long := "x-a: &a " + strings.Repeat("x", 100_000) + "\n"
	aliases := func(count int) string { return "[" + strings.Repeat("*a,", count) + "]\n" }
	const sharePod = "apiVersion: faasshare.tum/v1\nkind: SharePod\n"
	environment := filepath.Join(t.TempDir(), "env.yml")
	if err := os.WriteFile(environment, []byte(long+"x-b: "+aliases(300)), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ text, want string }{
		"a stack":          {long + head + "  f:\n    secrets: " + aliases(300), "f.yml:5: with *a"},
		"a manifest":       {"---\n---\n" + long + sharePod + "spec: " + aliases(300), "f.yml:6: with *a"},
		"many documents":   {strings.Repeat("---\n"+long+"kind: Other\nspec: "+aliases(100), 3), "aliases add more"},
		"an environment":   {fmt.Sprintf("%s  f: {environment_file: [%q]}", head, environment), "aliases add more"},
		"one key, often":   {sharePod + "spec:\n" + strings.Repeat("  k: 1\n", 1000), "f.yml:8: the key"},
		"nested variables": {"a: " + strings.Repeat("${PATH////", 4) + strings.Repeat("}", 4), "inside another"},
		"deep variables":   {"a: " + strings.Repeat("${A:-", 1000) + strings.Repeat("}", 1000), "too deeply"},
	} {
		if got := readErrors(c.text); len(got) == 0 || !strings.Contains(got[0].String(), c.want) {
			t.Errorf("%s gave %.300v", name, fmt.Sprint(got))
		}
	}
}

func FuzzEveryProblemNamesItsFileOnOneLine(f *testing.F) {
	f.Add(mixed)
	f.Add(head + "  a: &a {image: f, limits: {cpu: 1}, labels: {com.openfaas.scale.min: 2}}\n  b: {<<: *a, secrets: [s]}\n")
	f.Add("kind: List\nitems:\n- {apiVersion: faasshare.tum/v1, kind: FunctionGroup, metadata: {name: g}, spec: {members: [{name: a}]}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "environment_file") {
			t.Skip("it would read a file of this machine")
		}
		report := planned(text, 1)
		if len(report.Errors) < len(readErrors(text)) {
			t.Errorf("the report has lost an error: %v", report.Errors)
		}
		for _, problem := range append(readErrors(text), report.Errors...) {
			if line := problem.String(); problem.Message == "" || problem.File != "" && !strings.HasPrefix(line, "f.yml") ||
				strings.ContainsAny(line, "\n\r\x1b") {
				t.Errorf("a problem is %q", line)
			}
		}
	})
}
