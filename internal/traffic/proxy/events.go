package proxy

import "bytes"

// maxLineStart is how much of a line of an event stream is looked at. It bounds what a stream can make the proxy keep.
const maxLineStart = 4 << 10

// tokenPerEvent is the counter for server-sent events, whose lines end with LF or CRLF. An event that has data is one
// token, unless it is a ping, the closing [DONE], or part of the preamble that precedes a model's first token.
type tokenPerEvent struct {
	// partial has the start of the current line, if that line began in an earlier chunk.
	partial []byte
	// lineRead says that the current line was read before its end, because it reached maxLineStart.
	lineRead bool
	// event is what is known of the current event.
	event eventState
	// begun says that the first token has come. From then on no JSON is parsed.
	begun bool
	// malformed says that the stream is not made of events. Some servers give bare text this media type.
	malformed bool
}

type eventState int

const (
	eventUndecided eventState = iota
	eventIsToken
	eventIsFiller
)

func (c *tokenPerEvent) count(chunk []byte) (tokens int, isFiller bool) {
	isFiller = true
	for len(chunk) > 0 && !c.malformed {
		piece, rest, ended := bytes.Cut(chunk, []byte("\n"))
		chunk = rest
		if line, ready := c.assemble(piece, ended); ready && c.readLine(line) {
			tokens++
		}
		if c.event == eventIsToken {
			isFiller = false
		}
	}
	if c.malformed {
		return max(tokens, 1), false
	}
	return tokens, isFiller
}

// assemble takes the next piece of the current line. It returns the line once, when the line has ended or has reached
// maxLineStart. The line is valid until the next call.
func (c *tokenPerEvent) assemble(piece []byte, ended bool) (line []byte, ready bool) {
	if c.lineRead {
		c.lineRead = !ended
		return nil, false
	}
	line = piece[:min(len(piece), maxLineStart-len(c.partial))]
	if len(c.partial) > 0 || !ended {
		c.partial = append(c.partial, line...)
		line = c.partial
	}
	if !ended && len(line) < maxLineStart {
		c.malformed = !mayBeginEventLine(bytes.TrimSuffix(line, []byte("\r")))
		return nil, false
	}
	c.partial = c.partial[:0]
	c.lineRead = !ended
	return line, true
}

// readLine takes one line of the stream, and reports whether that line makes its event a token.
func (c *tokenPerEvent) readLine(line []byte) bool {
	line = bytes.TrimSuffix(line, []byte("\r"))
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch {
	case len(line) == 0:
		c.event = eventUndecided
	case string(name) == "data" && c.event == eventUndecided:
		c.event = c.judgeData(value)
		c.begun = c.begun || c.event == eventIsToken
		return c.event == eventIsToken
	case string(name) == "event" && c.event == eventUndecided:
		if string(value) == "ping" || !c.begun && preambleTypes[string(value)] {
			c.event = eventIsFiller
		}
	default:
		c.malformed = !mayBeginEventLine(line)
	}
	return false
}

func (c *tokenPerEvent) judgeData(data []byte) eventState {
	switch {
	case len(data) == 0:
		return eventUndecided
	case string(data) == "[DONE]", !c.begun && isPreamble(data):
		return eventIsFiller
	}
	return eventIsToken
}

// mayBeginEventLine reports whether a line of an event stream can begin with these bytes.
func mayBeginEventLine(start []byte) bool {
	for _, known := range []string{"data:", ":", "event:", "id:", "retry:", "\r"} {
		if length := min(len(start), len(known)); string(start[:length]) == known[:length] {
			return true
		}
	}
	return false
}
