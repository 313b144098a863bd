// Package urlpath reads a URL's path as the most lenient server might, so that no spelling of a path gets round a rule.
package urlpath

import (
	"encoding/hex"
	"strings"
)

const (
	// slashes are what one server or another splits a path at.
	slashes = `/\`
	// cutMarks are where one server or another cuts off the rest of a segment, or of the whole path.
	cutMarks = ";?#\x00"
)

// lineNoise removes the characters that URL parsers skip. A regular expression's $ also matches before a last newline.
var lineNoise = strings.NewReplacer("\t", "", "\r", "", "\n", "")

// WithoutQuery returns the path of a path and query.
func WithoutQuery(target string) string {
	path, _, _ := strings.Cut(target, "?")
	return path
}

// Segments splits a URL's path as finely as any server might, and leaves out the segments that name nothing.
//
// A path is ambiguous if servers differ in which of its segments they keep. That is so if it has "..", a cut mark, or
// two slashes at its start, after which some servers expect a host's name.
func Segments(path string) (segments []string, ambiguous bool) {
	path = UnescapeFully(path)
	if strings.ContainsAny(path, "\t\r\n") {
		path = lineNoise.Replace(path)
	}
	ambiguous = strings.ContainsAny(path, cutMarks) || len(path)-len(strings.TrimLeft(path, slashes)) > 1
	isSeparator := func(r rune) bool { return strings.ContainsRune(slashes+cutMarks, r) }
	for segment := range strings.FieldsFuncSeq(path, isSeparator) {
		switch segment = strings.TrimSpace(segment); segment {
		case "", ".":
		case "..":
			ambiguous = true
		default:
			segments = append(segments, segment)
		}
	}
	return segments, ambiguous
}

// UnescapeFully decodes percent-escapes until none is left, as a chain of servers might. It takes one pass however deep
// the escapes are nested. Unlike url.PathUnescape, it skips a malformed escape and decodes the others.
func UnescapeFully(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	const escapeLength = len("%00")
	out := make([]byte, 0, len(text))
	for i := range len(text) {
		out = append(out, text[i])
		for len(out) >= escapeLength && out[len(out)-escapeLength] == '%' {
			start := len(out) - escapeLength
			var decoded [1]byte
			if _, err := hex.Decode(decoded[:], out[start+1:]); err != nil {
				break
			}
			out = append(out[:start], decoded[0])
		}
	}
	return string(out)
}
