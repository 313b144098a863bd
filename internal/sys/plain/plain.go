// Package plain keeps users' text from steering a terminal. It imports only the standard library.
package plain

import (
	"strings"
	"unicode"
)

// Text gives one line with no control character, which also breaks no table.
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

// Lines is Text for each line.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = Text(lines[i])
	}
	return strings.Join(lines, "\n")
}
