// Package lines splits a replica's output into lines and redacts secrets from them, in the same way on both back ends.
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

// MaxTail is the largest number of past log lines that a request can get for one function.
const MaxTail = 5000

// Tail returns how many past lines a log request gets. A request for zero or fewer gets all the lines that are kept.
func Tail(requested int) int {
	if requested <= 0 {
		return MaxTail
	}
	return min(requested, MaxTail)
}

// redacted replaces a secret in the output.
const redacted = "[secret]"

// minSecretLength is the length below which a secret is not redacted. Redacting a value such as "1" would make all the
// output unreadable.
const minSecretLength = 4

// Sink receives a replica's output, line by line.
type Sink struct {
	// Secrets are the values to redact.
	Secrets []string
	// OnLine is called with each redacted line.
	OnLine func(string)
}

// Read calls OnLine with each line until the output ends or fails. A line over 4 KiB is delivered in pieces.
func (s Sink) Read(output io.Reader) error {
	unfinished, err := s.ReadWholeLines(output)
	s.Finish(unfinished)
	return err
}

// ReadWholeLines is like Read, but returns a last line that has no end, in place of delivering it. The caller either puts
// that text in front of further output, so that a secret in it is still recognised, or calls Finish.
func (s Sink) ReadWholeLines(output io.Reader) (unfinished []byte, err error) {
	redactor, longest := s.redactor()
	reader := bufio.NewReader(output)
	// carried is the end of the previous piece of a long line. It is kept back because a secret may span two pieces.
	carried := ""
	for {
		piece, err := reader.ReadSlice('\n')
		text := carried + string(piece)
		switch {
		case err == nil:
			carried = ""
			s.OnLine(redactor.Replace(strings.TrimSuffix(text[:len(text)-1], "\r")))
		case errors.Is(err, bufio.ErrBufferFull):
			text = redactor.Replace(text)
			cut := max(len(text)-longest, 0)
			carried = text[cut:]
			s.OnLine(text[:cut])
		case errors.Is(err, io.EOF):
			return []byte(text), nil
		default:
			return []byte(text), err
		}
	}
}

// Finish delivers the unfinished line that ReadWholeLines has returned, if there is one.
func (s Sink) Finish(unfinished []byte) {
	if len(unfinished) > 0 {
		s.OnLine(s.Hide(string(unfinished)))
	}
}

// Hide returns the text with the secrets redacted.
func (s Sink) Hide(text string) string {
	redactor, _ := s.redactor()
	return redactor.Replace(text)
}

// redactor returns a replacer for the secrets, and the length of the longest string that it replaces. Longer secrets
// are matched first, because one secret may contain another.
func (s Sink) redactor() (redactor *strings.Replacer, longest int) {
	var parts, pairs []string
	for _, secret := range s.Secrets {
		for part := range strings.Lines(secret) {
			// The secret may also appear quoted by a logger, or escaped in a URL.
			part = strings.TrimSpace(part)
			quoted := strconv.Quote(part)
			parts = append(parts, part, quoted[1:len(quoted)-1], url.QueryEscape(part))
		}
	}
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, part := range parts {
		if len(part) >= minSecretLength {
			pairs = append(pairs, part, redacted)
			longest = max(longest, len(part))
		}
	}
	return strings.NewReplacer(pairs...), longest
}
