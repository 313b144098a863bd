package usage

import (
	"bytes"

	"github.com/faas-slice/faas-slice/internal/model"
)

// maxChoices is how many of a call's answers are told apart. It is the most that OpenAI's API allows.
const maxChoices = 128

// counter adds up what one reply says about its tokens, wherever the reply's chunks are split.
type counter struct {
	// events says that the reply is made of server-sent events.
	events  bool
	scanner scanner
	line    lineState
	// matched is how many bytes of dataPrefix the current line has begun with.
	matched int

	// reported has the highest counts so far, since each count in a stream includes those before it.
	reported model.Tokens
	// outputByChoice has the highest output of each of the call's answers, which events with a choice count separately.
	outputByChoice []int64
	// choice is the answer that the latest event with a choice belonged to.
	choice int
	// unreported counts the events with output that have come since the server last counted its output.
	unreported int64
	// couldSendRunning says that an event of vLLM or SGLang has come without counts, which those servers send if they are asked.
	couldSendRunning bool
}

type lineState int

const (
	lineUndecided lineState = iota
	lineIsData
	lineIsOther
)

const dataPrefix = "data:"

func newCounter(events bool) *counter {
	c := &counter{events: events}
	c.scanner.found = c.add
	return c
}

func (c *counter) write(chunk []byte) {
	if !c.events {
		c.scanner.write(chunk)
		return
	}
	for len(chunk) > 0 {
		if c.line == lineUndecided {
			chunk = c.readLineStart(chunk)
			continue
		}
		piece, rest, ended := bytes.Cut(chunk, []byte("\n"))
		if c.line == lineIsData {
			c.scanner.write(piece)
		}
		if ended {
			c.line, c.matched = lineUndecided, 0
		}
		chunk = rest
	}
}

// readLineStart looks at one more byte at the start of a line, and returns what is left to read.
func (c *counter) readLineStart(chunk []byte) []byte {
	if chunk[0] != dataPrefix[c.matched] {
		if c.matched == 0 && (chunk[0] == '\n' || chunk[0] == '\r') {
			c.scanner.reset() // The event has ended, and its broken JSON must not spoil the next event.
		}
		c.line = lineIsOther
		return chunk
	}
	c.matched++
	if c.matched == len(dataPrefix) {
		c.line = lineIsData
	}
	return chunk[1:]
}

// add takes in one object of the reply.
func (c *counter) add(r *reading, inList bool) {
	t := r.tokens()
	if inList && !c.events {
		// A list has one result for each of a batch's prompts.
		c.reported.Add(t)
		return
	}
	if c.events && r.has[vllmOrSGLang] && !r.has[wholePrompt] {
		c.couldSendRunning = true
	}
	c.reported.Input = max(c.reported.Input, t.Input)
	c.reported.Cached = max(c.reported.Cached, t.Cached)
	if r.has[choiceIndex] {
		c.choice = int(min(r.values[choiceIndex], maxChoices-1))
	}
	switch {
	case t.Output == 0:
		if c.events && r.has[outputText] {
			c.unreported++
		}
		return
	// An event with no choice counts all answers together, except that llama-server sends one after each answer.
	case c.events && (r.has[choiceIndex] || r.has[timedOutput]):
		for len(c.outputByChoice) <= c.choice {
			c.outputByChoice = append(c.outputByChoice, 0)
		}
		c.outputByChoice[c.choice] = max(c.outputByChoice[c.choice], t.Output)
	default:
		c.reported.Output = max(c.reported.Output, t.Output)
		c.outputByChoice = nil
	}
	c.unreported = 0
}

// tokens returns what is known so far. An event with output that the server has not counted is taken for one token.
func (c *counter) tokens() model.Tokens {
	var ofChoices int64
	for _, output := range c.outputByChoice {
		ofChoices += output
	}
	input := min(c.reported.Input, maxTokens)
	return model.Tokens{
		Input: input, Cached: min(c.reported.Cached, input),
		Output: min(max(c.reported.Output, ofChoices)+c.unreported, maxTokens),
	}
}
