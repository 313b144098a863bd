package usage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model"
)

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

const token = `{"choices":[{"index":0,"delta":{"content":"a"}}]}`

// replies maps a reply to its input, cached and output tokens.
var replies = map[string][3]int64{
	`{"usage":{"prompt_tokens":9,"completion_tokens":4,"prompt_tokens_details":{"cached_tokens":2}}}`: {9, 2, 4},
	"\n{ \"usage\" :\t{ \"prompt_tokens\" : 9 ,\r\n \"completion_tokens\" : 4.0 } }":                  {9, 0, 4},
	`{"results":[{"index":0}],"usage":{"total_tokens":31}}`:                                           {31, 0, 0},
	`{"text":"hi","usage":{"type":"tokens","input_tokens":14,"output_tokens":3,"total_tokens":17}}`:   {14, 0, 3},
	`{"text":"hi","usage":{"type":"duration","seconds":12}}`:                                          {},
	`{"usage":{"input_tokens":5,"cache_read_input_tokens":20,"cache_creation_input_tokens":3}}`:       {28, 20, 0},
	`{"usage":{"input_tokens":25,"input_tokens_details":{"cached_tokens":20},"output_tokens":1}}`:     {25, 20, 1},
	`{"tokens_predicted":4,"tokens_evaluated":9,"tokens_cached":12,"timings":{"cache_n":2}}`:          {9, 2, 4},
	`{"timings":{"cache_n":2,"prompt_n":7,"predicted_n":4}}`:                                          {9, 2, 4},
	`[{"meta_info":{"prompt_tokens":3,"completion_tokens":1}},{"meta_info":{"prompt_tokens":4}}]`:     {7, 0, 1},
	`{"input_tokens":12}`: {},
	`{"tokens":[1,2,3]}`:  {},

	// These only look like counts.
	`{"choices":[{"message":{"content":"\\\"}}],\"usage\":{\"prompt_tokens\":5}","usage":{"prompt_tokens":5}}}]}`: {},
	`{"content":[{"input":{"usage":{"input_tokens":5}}}],"metadata":{"usage":{"input_tokens":5}}}`:                {},
	`{"a":"usage","b":{"prompt_tokens":5},"c":"\\","usage":{"prompt_tokens":1}}`:                                  {1, 0, 0},
	`The "usage":{"prompt_tokens":5}`: {},

	// These are odd.
	`{"usage":null}`:                  {},
	`{"usage":[{"prompt_tokens":5}]}`: {},
	`{"usage":{"prompt_tokens":"5","completion_tokens":-4,"total_tokens":1.5}}`:             {},
	`{"usage":{"prompt_tokens":1e300,"completion_tokens":9223372036854775807}}`:             {},
	`{"usage":{"prompt_tokens":NaN,"input_tokens":{"a":1},"completion_tokens":2}}`:          {0, 0, 2},
	`{"usage":{"prompt_tokens":3,"prompt_tokens_details":{"cached_tokens":70}}}`:            {3, 3, 0},
	`{"usage":{"prompt_tokens":3,"completion_tokens":4`:                                     {},
	`{"usage":{"prompt_tokens":100000000000000000000000000000000000001,"output_tokens":1}}`: {0, 0, 1},

	events(token, `{"usage":{"prompt_tokens":`, `{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":4}}`, "[DONE]"): {9, 0, 4},
	": hi\r\nevent: x\r\ndata:{\"usage\":\r\ndata: {\"prompt_tokens\":9}}\r\n\r\n":                                            {9, 0, 0},
	events(`{"type":"response.incomplete","response":{"usage":{"input_tokens":9,"output_tokens":4}}}`):                        {9, 0, 4},
	// vLLM's message_delta repeats the input, and only then takes the cached part out of it.
	events(`{"message":{"usage":{"input_tokens":9,"output_tokens":0}}}`, `{"delta":{"text":"a"}}`,
		`{"delta":{},"usage":{"input_tokens":2,"cache_read_input_tokens":7,"output_tokens":4}}`): {9, 7, 4},
	// Each of two answers has its own running count, from vLLM, or its own last event, from llama-server.
	events(`{"choices":[{"index":0,"text":"a"}],"usage":{"prompt_tokens":9,"completion_tokens":1}}`,
		`{"choices":[{"index":1,"text":"a"}],"usage":{"prompt_tokens":9,"completion_tokens":2}}`,
		`{"choices":[{"index":0,"text":"a"}],"usage":{"prompt_tokens":9,"completion_tokens":3}}`): {9, 0, 5},
	events(`{"choices":[{"index":0}]}`, `{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3},"timings":{"predicted_n":3}}`,
		`{"choices":[{"index":1}]}`, `{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":4},"timings":{"predicted_n":4}}`): {9, 0, 7},
	// These are cut short.
	events(`{"choices":[{"delta":{"role":"assistant","content":"","tool_calls":[ ]}}]}`, token,
		`{"choices":[{"delta":{"tool_calls":[{"index":7}]}}]}`) + `data: {"choices":[{"text":"a`: {0, 0, 2},
	events(`{"message":{"usage":{"input_tokens":9,"output_tokens":1}}}`, `{"type":"ping"}`, `{"delta":{"thinking":"a"}}`): {9, 0, 2},
}

func isStream(reply string) bool { return strings.Contains(reply, "data:") }

// inPieces hands over a text in pieces whose lengths follow from the sizes, in turn.
func inPieces(text, sizes []byte, take func([]byte)) {
	for i := 0; len(text) > 0; i++ {
		n := len(text)
		if len(sizes) > 0 {
			n = min(n, int(sizes[i%len(sizes)])+1)
		}
		take(bytes.Clone(text[:n]))
		text = text[n:]
	}
}

func countOf(reply []byte, events bool, sizes ...byte) model.Tokens {
	c := newCounter(events)
	inPieces(reply, sizes, c.write)
	return c.tokens()
}

func TestRepliesAreCounted(t *testing.T) {
	for reply, counts := range replies {
		want := model.Tokens{Input: counts[0], Cached: counts[1], Output: counts[2]}
		for _, size := range []byte{0, 1, 6, 255} {
			if got := countOf([]byte(reply), isStream(reply), size); got != want {
				t.Errorf("in pieces of %d, got %+v and not %+v of %s", int(size)+1, got, want, reply)
			}
		}
	}
}

func TestMemoryDoesNotGrowWithAReply(t *testing.T) {
	numbers, text := bytes.Repeat([]byte("0.125,"), 10_000), bytes.Repeat([]byte(`a\"`), 10_000)
	for _, stream := range []bool{false, true} {
		c := newCounter(stream)
		if stream {
			c.write([]byte(dataPrefix))
		}
		c.write([]byte(`{"data":[`))
		allocations := testing.AllocsPerRun(50, func() { c.write(numbers) })
		c.write([]byte(`0],"`))
		allocations += testing.AllocsPerRun(50, func() { c.write(text) })
		c.write([]byte(`":1,"usage":{"prompt_tokens":5}}`))
		if got := c.tokens(); allocations > 0 || got.Input != 5 {
			t.Errorf("got %+v, with %v allocations for each chunk", got, allocations)
		}
	}
}

func FuzzAnySplitGivesTheSameCounts(f *testing.F) {
	for reply := range replies {
		f.Add([]byte(reply), isStream(reply), []byte{0, 3})
	}
	f.Fuzz(func(t *testing.T, reply []byte, stream bool, sizes []byte) {
		whole, split := countOf(reply, stream), countOf(reply, stream, sizes...)
		if whole != split || whole.Cached < 0 || whole.Cached > whole.Input || whole.Output < 0 || whole.Total() > 2*maxTokens {
			t.Errorf("got %+v whole, and %+v in pieces", whole, split)
		}
	})
}

func FuzzNoOtherValueHidesOrChangesTheUsage(f *testing.F) {
	for reply := range replies {
		f.Add([]byte(reply), []byte{2})
	}
	f.Fuzz(func(t *testing.T, value, sizes []byte) {
		if !json.Valid(value) {
			value, _ = json.Marshal(string(value))
		}
		reply := fmt.Appendf(nil, `{"data":%s,"usage":{"prompt_tokens":9,"other":%[1]s,"completion_tokens":4},"output":%[1]s}`, value)
		if got := countOf(reply, false, sizes...); got != (model.Tokens{Input: 9, Output: 4}) {
			t.Errorf("got %+v of %s", got, reply)
		}
	})
}
