package lines_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func read(t rapid.TB, output string, secrets ...string) (got []string) {
	if err := (lines.Sink{Secrets: secrets, OnLine: func(line string) { got = append(got, line) }}).Read(strings.NewReader(output)); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestSecretIsHiddenWhereverALongLineIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Z]{4,40}`).Draw(t, "secret")
		before, after := strings.Repeat(".", rapid.IntRange(4050, 4100).Draw(t, "before")), strings.Repeat(",", rapid.IntRange(0, 9000).Draw(t, "after"))
		if got := strings.Join(read(t, before+secret+after+rapid.SampledFrom([]string{"", "\n"}).Draw(t, "end"), secret), ""); got != before+"[secret]"+after {
			t.Fatalf("got %q", strings.Trim(got, ".,"))
		}
	})
}

func TestEachLineAndSpellingOfASecretIsHiddenAndAShortOneIsNot(t *testing.T) {
	got := read(t, "line one\nkey-and-more 1\n"+`"a\"b/c" a%22b%2Fc`, `a"b/c`, "1", "key-", "key-and-more\n", "line one\r\nline two")
	if !slices.Equal(got, []string{"[secret]", "[secret] 1", `"[secret]" [secret]`}) {
		t.Errorf("got %q", got)
	}
}
