// Package lines cuts a replica's output into lines, in the same way on both back ends.
// It imports only the standard library.
package lines

import (
	"bufio"
	"errors"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Kept is how many past lines of one function can be asked for.
const Kept = 5000

// Tail gives how many past lines a request gets. Zero or less asks for all.
func Tail(asked int) int {
	if asked <= 0 {
		return Kept
	}
	return min(asked, Kept)
}

// hidden stands in for a secret.
const hidden = "[secret]"

// shortestSecret keeps a value such as "1" from blotting out all that is printed.
const shortestSecret = 4

// Sink takes a replica's output.
type Sink struct {
	// Secrets are values that must not show.
	Secrets []string
	OnLine  func(string)
}

// Read gives OnLine each line until the output ends or breaks. A line over 4 KiB comes in pieces.
func (s Sink) Read(output io.Reader) error {
	hider, longest := s.hider()
	reader, held := bufio.NewReader(output), ""
	for {
		piece, more, err := reader.ReadLine()
		if err != nil {
			if held != "" {
				s.OnLine(hider.Replace(held))
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		line := hider.Replace(held + string(piece))
		// A secret may begin in this piece and end in the next.
		if held = ""; more {
			cut := max(len(line)-longest, 0)
			line, held = line[:cut], line[cut:]
		}
		s.OnLine(line)
	}
}

// Hide takes the secrets out of a text.
func (s Sink) Hide(text string) string {
	hider, _ := s.hider()
	return hider.Replace(text)
}

// hider takes the longest secret first, as another may be a part of it.
func (s Sink) hider() (hider *strings.Replacer, longest int) {
	var parts, pairs []string
	for _, secret := range s.Secrets {
		for part := range strings.Lines(secret) {
			// A logger may quote it, and a URL escape it.
			part = strings.TrimSpace(part)
			quoted := strconv.Quote(part)
			parts = append(parts, part, quoted[1:len(quoted)-1], url.QueryEscape(part))
		}
	}
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, part := range parts {
		if len(part) >= shortestSecret {
			pairs, longest = append(pairs, part, hidden), max(longest, len(part))
		}
	}
	return strings.NewReplacer(pairs...), longest
}
