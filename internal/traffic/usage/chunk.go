package usage

import "github.com/go-faster/jx"

// chunk is what the filter needs to know of one event of a stream of completions.
type chunk struct {
	text []byte
	// usage, timings and fingerprint are the members that asking for usage may add or move.
	usage, timings, fingerprint member
	// end is where the last member ends.
	end int

	hasChoice bool
	// hasOutput says that the model has produced something in a choice, and finishes that a choice has ended.
	hasOutput, finishes bool
	// ofVLLM and ofSGLang say that a choice has a field that only that server sends.
	ofVLLM, ofSGLang bool
	// listsEveryField says, of SGLang, that the chunk is of a kind in which a field without a value is written as null.
	listsEveryField bool
}

// readChunk reads a line that begins with dataPrefix. It returns false unless the rest of the line is a JSON object.
func readChunk(line []byte) (c chunk, ok bool) {
	if !jx.Valid(line[len(dataPrefix):]) {
		return c, false
	}
	c.text = line
	for m := range membersOf(line, len(dataPrefix)) {
		c.end = m.end
		switch string(m.key) {
		case "usage":
			c.usage = m
		case "timings":
			c.timings = m
		case "system_fingerprint":
			c.fingerprint = m
		case "choices":
			c.readChoices(m.span)
		}
	}
	return c, c.end > 0
}

func (c *chunk) readChoices(list span) {
	if c.text[list.start] != '[' {
		return
	}
	for at := list.start; c.text[at] != ']'; {
		choice := valueAt(c.text, at+1)
		if !choice.isSet() {
			return
		}
		c.hasChoice = true
		c.readChoice(choice)
		at = skipSpace(c.text, choice.end)
	}
}

func (c *chunk) readChoice(choice span) {
	for m := range membersOf(c.text, choice.start) {
		switch string(m.key) {
		case "finish_reason":
			c.finishes = c.finishes || !isEmpty(m.of(c.text))
		case "text":
			c.hasOutput = c.hasOutput || !isEmpty(m.of(c.text))
			c.listsEveryField = true
		case "delta":
			for part := range membersOf(c.text, m.start) {
				c.hasOutput = c.hasOutput || string(part.key) != "role" && !isEmpty(part.of(c.text))
				c.listsEveryField = c.listsEveryField || string(part.key) == "tool_calls"
			}
		case "stop_reason":
			c.ofVLLM = true
		case "matched_stop":
			c.ofSGLang = true
		}
	}
}

func (c *chunk) hasCounts() bool { return c.usage.isSet() && string(c.usage.of(c.text)) != "null" }

// asAddition returns a member as it is written behind another, or "" if the chunk lacks the member.
func (c *chunk) asAddition(m member) string {
	if !m.isSet() || isEmpty(m.of(c.text)) {
		return ""
	}
	return `,"` + string(m.key) + `":` + string(m.of(c.text))
}
