package usage

import (
	"bytes"
	"slices"
)

// maxLine is the longest line of a stream that is kept until its end, to be edited. A longer one is passed on as it comes.
const maxLine = 256 << 10

// filter takes out of a stream of completions what the server has put in only because the provider asked for usage. It keeps
// back the start of a line of JSON, which no client can use yet, and a closing event that has no output.
type filter struct {
	ask *ask
	// fingerprint starts as that of the replica's habit, and follows what this stream shows.
	fingerprint string

	// line has the start of the current line, and passing says that the line is not being kept.
	line    []byte
	passing bool
	// inEvent says that a line of the current event has been passed on, and dropBlank that its only line has been dropped.
	inEvent, dropBlank bool
	// closing is the event that has ended a choice. It waits for the next event, to which the server may have moved fields of it.
	closing []byte
	// finished says that a choice has ended, and lackedFingerprint that its closing event came with no fingerprint.
	finished, lackedFingerprint bool
	// sawRunning says that the server puts the counts in every event.
	sawRunning bool

	out []byte
}

// write takes the next part of the stream, and returns what the caller gets now. The result is valid until the next call.
func (f *filter) write(data []byte, last bool) []byte {
	f.out = shrunk(f.out)
	for piece := range bytes.Lines(data) {
		f.writePiece(piece)
	}
	if last {
		if len(f.line) > 0 {
			f.writeLine(f.line)
			f.line = nil
		}
		f.pass(nil)
	}
	return f.out
}

// shrunk empties a buffer, and lets go of its memory if one long event has made it large.
func shrunk(buffer []byte) []byte {
	if cap(buffer) > 16<<10 {
		return nil
	}
	return buffer[:0]
}

// writePiece takes a line, or a part of one.
func (f *filter) writePiece(piece []byte) {
	ended := piece[len(piece)-1] == '\n'
	if f.passing {
		f.out, f.passing = append(f.out, piece...), !ended
		return
	}
	line := piece
	if len(f.line) > 0 || !ended {
		f.line = append(f.line, piece...)
		line = f.line
	}
	switch {
	case len(line) > maxLine || !mayBeChunkOrBlank(line):
		f.pass(line)
		f.passing, f.inEvent, f.dropBlank = !ended, true, false
	case ended:
		f.writeLine(line)
	default:
		return
	}
	f.line = shrunk(f.line)
}

func isBlank(line []byte) bool {
	return string(line) == "\n" || string(line) == "\r\n" || string(line) == "\r"
}

// mayBeChunkOrBlank reports whether a line that begins so can be empty, or have a JSON object as its data.
func mayBeChunkOrBlank(start []byte) bool {
	data, isData := bytes.CutPrefix(start, []byte(dataPrefix))
	if !isData {
		return isBlank(start) || bytes.HasPrefix([]byte(dataPrefix), start)
	}
	data = bytes.TrimLeft(data, " ")
	return len(data) == 0 || data[0] == '{'
}

// pass gives the caller some bytes, behind any event that has been kept back.
func (f *filter) pass(data []byte) {
	f.out = append(append(f.out, f.closing...), data...)
	f.closing = nil
}

func (f *filter) writeLine(line []byte) {
	if isBlank(line) {
		switch {
		case f.dropBlank:
		case f.closing != nil && f.inEvent:
			f.closing = append(f.closing, line...)
		default:
			f.pass(line)
		}
		f.inEvent, f.dropBlank = false, false
		return
	}
	var c chunk
	isChunk := bytes.HasPrefix(line, []byte(dataPrefix))
	if isChunk {
		c, isChunk = readChunk(line)
	}
	switch {
	case isChunk && f.ask.final && f.hasOnlyUsage(&c):
		f.moveBack(&c)
		f.dropBlank = !f.inEvent
		return
	case isChunk && c.hasChoice:
		f.writeChoices(&c)
	default:
		f.pass(line)
	}
	f.inEvent, f.dropBlank = true, false
}

// hasOnlyUsage reports whether an event is the one that include_usage adds. Some servers give that event an empty choice.
func (f *filter) hasOnlyUsage(c *chunk) bool {
	return c.hasCounts() && (!c.hasChoice || f.finished && !f.sawRunning && !c.hasOutput && !c.finishes)
}

// moveBack gives the closing event the fields that belong to a stream's last event: llama-server's timings, and vLLM's
// system_fingerprint.
func (f *filter) moveBack(from *chunk) {
	if f.lackedFingerprint {
		f.fingerprint = from.asAddition(from.fingerprint)
	}
	if f.closing == nil {
		return
	}
	to, _ := readChunk(f.closing) // It has been read before.
	var moved string
	if !to.fingerprint.isSet() {
		moved += from.asAddition(from.fingerprint)
	}
	if !to.timings.isSet() {
		moved += from.asAddition(from.timings)
	}
	f.closing = slices.Insert(f.closing, to.end, []byte(moved)...)
	f.pass(nil)
}

// writeChoices passes on an event that has a choice, as the server would have sent it unasked.
func (f *filter) writeChoices(c *chunk) {
	f.pass(nil)
	start := len(f.out)
	f.out = append(f.out, c.text...)
	apply := func(s splice) { f.out = slices.Replace(f.out, start+s.start, start+s.end, []byte(s.text)...) }

	if c.finishes {
		f.finished, f.lackedFingerprint = true, !c.fingerprint.isSet()
		// vLLM's closing event may have the last token, so it cannot wait to hear of the fingerprint.
		if f.ask.final && f.lackedFingerprint && (c.hasOutput || c.ofVLLM && f.fingerprint != "") {
			apply(insertAt(c.end, f.fingerprint))
		}
	}
	switch {
	// llama-server's closing event has its timings in any case, and for a plain completion its usage too.
	case c.timings.isSet():
		if f.ask.timings && !c.finishes {
			apply(c.timings.removal(c.text))
		}
	case !f.usageWasAdded(c):
	case c.ofSGLang && c.listsEveryField:
		apply(splice{c.usage.span, "null"})
	default:
		apply(c.usage.removal(c.text))
	}
	f.sawRunning = f.sawRunning || c.hasCounts() && !c.finishes

	if f.ask.final && c.finishes && !c.hasOutput && !c.timings.isSet() {
		f.closing = bytes.Clone(f.out[start:])
		f.out = f.out[:start]
	}
}

// usageWasAdded reports whether an event that has a choice owes its member "usage" to the provider.
func (f *filter) usageWasAdded(c *chunk) bool {
	switch {
	case !c.usage.isSet():
		return false
	// OpenAI's API writes null in every event once it is asked for usage. SGLang writes it in any case.
	case !c.hasCounts():
		return f.ask.final && !c.ofSGLang
	// vLLM follows the client's continuous_usage_stats only together with include_usage.
	case f.ask.clientWantsRunning:
		return f.ask.final && !c.ofSGLang
	}
	// A server that has no running counts may well put its final ones in the closing event, asked or not.
	return f.ask.running && (!c.finishes || f.sawRunning || c.ofVLLM || c.ofSGLang)
}
