package safeyaml_test

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
)

func laughs(levels int) string {
	text := "l0: &l0 []\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 9))
	}
	return text
}

func TestSmallTextThatExpandsIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"a long string": {"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 300) + "]", "line 2: with *a"},
		"a long key":    {"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("{*a : 1},", 300) + "]", "with *a"},
		"merges":        {"a: &a {k: " + strings.Repeat("x", 100_000) + "}\nb: [" + strings.Repeat("{<<: *a},", 300) + "]", "with *a"},
		"empty lists":   {laughs(40), "aliases add more"},
		"a cycle":       {"a: &a [*a]", "contains itself"},
		"nesting":       {strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "levels deep"},
		"tiny values":   {"[" + strings.Repeat("a,", 400_000) + "]", "lines and values"},
	} {
		if err := safeyaml.Check([]byte(c.text), 1<<20); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, text := range []string{"", "# nothing", "a: &a {k: v}\nb: *a\nc: {<<: [*a], l: w}", laughs(3)} {
		if err := safeyaml.Check([]byte(text), 1<<20); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestMappingThatTheLibraryChokesOnIsRefused(t *testing.T) {
	var wide strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&wide, "k%d:\n", i)
	}
	for want, text := range map[string]string{"keys in one place": wide.String(), "several times": strings.Repeat("k:\n", 1000)} {
		var node yaml.Node
		if err := yaml.Unmarshal([]byte(text), &node); err != nil {
			t.Fatal(err)
		}
		if err := safeyaml.Decode(&node, new(any)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("it gave %.200v, and not %q", err, want)
		}
	}
}

// The text is checked with one library and decoded with another, so the two must agree on what it holds.
func FuzzAcceptedTextDecodesToBoundedJSON(f *testing.F) {
	f.Add(laughs(2))
	f.Add("a: &a {k: " + strings.Repeat("x", 500) + "}\nb: [*a, {<<: *a}]\n---\n*a")
	f.Fuzz(func(t *testing.T, text string) {
		const limit, longestEscape = 2048, 6
		if safeyaml.Check([]byte(text), limit) != nil {
			return
		}
		if encoded, _ := kubeyaml.YAMLToJSON([]byte(text)); len(encoded) > longestEscape*(limit+len(text)) {
			t.Errorf("%d bytes became %d", len(text), len(encoded))
		}
	})
}
