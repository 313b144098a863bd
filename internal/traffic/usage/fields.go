package usage

import "github.com/faas-slice/faas-slice/internal/model"

// maxTokens is the largest count that is believed of one call. A larger one is a server's bug, and would spoil a counter and
// use up a key's limit for days.
const maxTokens = 100_000_000

// field is something that a reply's JSON may say about tokens.
type field int

const (
	noField field = iota
	// wholePrompt counts the cached tokens too. The responses API and Anthropic's both have input_tokens, but Anthropic's
	// leaves out cacheRead and cacheWritten.
	wholePrompt
	inputTokens
	cacheRead
	cacheWritten
	cachedTokens
	outputTokens
	totalTokens
	// These three are llama-server's timings, in which the prompt leaves out the cached tokens.
	timedPrompt
	timedCache
	timedOutput
	// choiceIndex says which of a call's several answers an event belongs to.
	choiceIndex
	// outputText is a piece of the model's answer. Only its presence matters.
	outputText
	// vllmOrSGLang is a member of a choice that only those servers send. Only its presence matters.
	vllmOrSGLang
	fieldCount
)

// place is a position in a JSON document that leads to a field. The scanner skips all other positions, so that nothing in a
// model's text or a tool's arguments can be taken for a count.
type place struct {
	field   field
	members map[string]*place
	// listed says that the place may also be a list of objects that have those members.
	listed bool
}

type members = map[string]*place

var (
	cacheDetails = &place{members: members{"cached_tokens": {field: cachedTokens}}}
	usageObject  = &place{members: members{
		"prompt_tokens": {field: wholePrompt}, "completion_tokens": {field: outputTokens},
		"input_tokens": {field: inputTokens}, "output_tokens": {field: outputTokens}, "total_tokens": {field: totalTokens},
		"cache_read_input_tokens": {field: cacheRead}, "cache_creation_input_tokens": {field: cacheWritten},
		"prompt_tokens_details": cacheDetails, "input_tokens_details": cacheDetails, "cached_tokens": {field: cachedTokens},
	}}
	answerText = &place{field: outputText}
	// answerDelta is a string in the responses API, and an object in the chat API and in Anthropic's.
	answerDelta = &place{field: outputText, members: members{
		"content": answerText, "reasoning_content": answerText, "reasoning": answerText, "refusal": answerText,
		"tool_calls": answerText, "text": answerText, "thinking": answerText, "partial_json": answerText,
	}}
	// document is a whole reply, or the data of one event.
	document = &place{listed: true, members: members{
		"usage": usageObject,
		// These are the events of the responses API, and Anthropic's message_start.
		"response": {members: members{"usage": usageObject}},
		"message":  {members: members{"usage": usageObject}},
		// These are the fields of SGLang's and llama-server's own routes.
		"meta_info":        usageObject,
		"tokens_evaluated": {field: wholePrompt},
		"tokens_predicted": {field: outputTokens},
		"timings": {members: members{
			"prompt_n": {field: timedPrompt}, "cache_n": {field: timedCache}, "predicted_n": {field: timedOutput},
		}},
		"delta": answerDelta,
		"choices": {listed: true, members: members{
			"index": {field: choiceIndex}, "delta": answerDelta, "text": answerText,
			"stop_reason": {field: vllmOrSGLang}, "matched_stop": {field: vllmOrSGLang},
		}},
	}}
)

// reading is what one JSON object has said.
type reading struct {
	values [fieldCount]int64
	has    [fieldCount]bool
}

func (r *reading) set(f field, value int64) { r.values[f], r.has[f] = value, true }

// tokens returns the reading's counts, each from the most direct field that has it. A count that is not known is 0.
func (r *reading) tokens() model.Tokens {
	v := &r.values
	t := model.Tokens{Cached: max(v[cachedTokens], v[cacheRead], v[timedCache]), Output: v[outputTokens]}
	if !r.has[outputTokens] {
		t.Output = v[timedOutput]
	}
	switch {
	case r.has[wholePrompt]:
		t.Input = v[wholePrompt]
	case r.has[inputTokens]:
		t.Input = v[inputTokens] + v[cacheRead] + v[cacheWritten]
	case r.has[timedPrompt]:
		t.Input = v[timedPrompt] + v[timedCache]
	default:
		t.Input = max(v[totalTokens]-t.Output, 0) // Some servers' rerank has nothing but the total.
	}
	return t
}
