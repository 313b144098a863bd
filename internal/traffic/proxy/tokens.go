package proxy

import (
	"bytes"
	"net/http"
	"strings"
)

// tokenCounter counts the tokens in the chunks of one reply, wherever the chunks are split.
type tokenCounter interface {
	// count returns how many tokens the next chunk has. isFiller says that the chunk has no part of any token, like a
	// keep-alive, so the caller is still waiting as before. A chunk that is not filler may yet have no new token.
	count(chunk []byte) (tokens int, isFiller bool)
}

// tokenCounterFor returns the counter that suits a reply's format.
func tokenCounterFor(response *http.Response) tokenCounter {
	encoding := response.Header.Get("Content-Encoding")
	if response.StatusCode >= http.StatusMultipleChoices || encoding != "" && !strings.EqualFold(encoding, "identity") {
		return noTokens{}
	}
	mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	switch strings.ToLower(strings.TrimSpace(mediaType)) {
	case "text/event-stream":
		return &tokenPerEvent{}
	case "application/x-ndjson":
		return &tokenPerLine{}
	case "text/plain":
		if response.ContentLength < 0 {
			return tokenPerChunk{}
		}
	}
	return noTokens{}
}

// noTokens is the counter for a reply that is not a stream of tokens, or that is compressed.
type noTokens struct{}

func (noTokens) count([]byte) (int, bool) { return 0, false }

// tokenPerChunk is the counter for plain text, in which nothing marks where a token ends.
type tokenPerChunk struct{}

func (tokenPerChunk) count([]byte) (int, bool) { return 1, false }

// jsonSpace has the bytes that JSON counts as white space.
const jsonSpace = " \t\r\n"

// tokenPerLine is the counter for lines of JSON. A line counts as soon as it begins, and a blank line is filler.
type tokenPerLine struct {
	// counted says that the current line has been counted.
	counted bool
}

func (c *tokenPerLine) count(chunk []byte) (tokens int, isFiller bool) {
	isFiller = true
	for line := range bytes.Lines(chunk) {
		if len(bytes.Trim(line, jsonSpace)) > 0 {
			isFiller = false
			if !c.counted {
				tokens++
			}
			c.counted = true
		}
		if line[len(line)-1] == '\n' {
			c.counted = false
		}
	}
	return tokens, isFiller
}
