// Package plain removes control characters from untrusted text, so that printing the text cannot send commands to a
// terminal.
package plain

import (
	"strings"
	"unicode"
)

// Text returns the text as one printable line, which is also safe in a table cell. Each white-space character becomes a
// space, and each other unprintable character becomes U+FFFD.
func Text(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Lines applies Text to each line, and keeps the line breaks.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = Text(lines[i])
	}
	return strings.Join(lines, "\n")
}
