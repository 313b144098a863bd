package plain_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

func FuzzPlainTextHasNoControlsButItsLineEnds(f *testing.F) {
	f.Add("a\x1b[2J\n\u202eb\x9b\r")
	f.Fuzz(func(t *testing.T, text string) {
		got := plain.Lines(text)
		isControl := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Cf) }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, isControl) || strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Fatalf("it gives %q", got)
		}
	})
}
