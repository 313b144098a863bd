package proxy

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func dataEvent(data string) string { return "data: " + data + "\n\n" }

func namedEvent(name, fields string) string {
	return "event: " + name + "\n" + dataEvent(`{`+fields+`"type":"`+name+`"}`)
}

func chatEvent(delta string) string {
	return dataEvent(`{"id":"c","choices":[{"finish_reason":null,"index":0,"delta":` + delta + `}],"created":1}`)
}

func TestEventsAreCountedAlikeHoweverTheyAreSplit(t *testing.T) {
	long := strings.Repeat("1,", 2*maxLineStart)
	// Each stream is a preamble, and then so many tokens.
	for name, c := range map[string]struct {
		preamble, rest string
		tokens         int
	}{
		"llama.cpp's chat": {
			chatEvent(`{"role":"assistant","content":null}`),
			chatEvent(`{"content":" one"}`) + ": keep-alive\n\n" + chatEvent(`{"content":" two"}`) + dataEvent("[DONE]"), 2,
		},
		"vLLM's chat": {
			dataEvent(`{"choices":[{"delta":{"role": "assistant", "content": ""},"logprobs":null}],"prompt_token_ids":[` + long + `1]}`),
			chatEvent(`{"reasoning_content":"so"}`) + chatEvent(`{"content":""}`), 2,
		},
		"a tool call":    {chatEvent(`{"tool_calls":[]}`), chatEvent(`{"role":"assistant","tool_calls":[{"index":0}]}`), 1},
		"an empty reply": {dataEvent(`{"choices":[]}`), dataEvent(`{"choices":[{"delta":{},"finish_reason":"stop"}]}`), 1},
		"completions":    {dataEvent(`{"choices":[{"text":"","index":0}]}`), dataEvent(`{"choices":[{"text":" at"}]}`), 1},
		"Anthropic's messages": {
			namedEvent("message_start", "") + namedEvent("content_block_start", "") + namedEvent("ping", ""),
			namedEvent("content_block_delta", "") + namedEvent("ping", "") + namedEvent("content_block_delta", ""), 2,
		},
		"responses": {
			namedEvent("response.created", `"tools":[`+long+`1],`) + dataEvent(`{"type":"response.in_progress"}`) +
				namedEvent("response.output_item.added", "") + namedEvent("response.content_part.added", ""),
			namedEvent("response.output_text.delta", ""), 1,
		},
		"unknown events": {
			": hello\n\nretry: 5\n\ndata:\n\n",
			"id: 1\ndata:a\ndata: b\n\n" + namedEvent("progress", "") + dataEvent(long) + dataEvent(`{"type":7}`), 4,
		},
		"a long first token": {"", chatEvent(`{"content":"` + long + `"}`), 1},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			for _, size := range []int{1, 2, 7, 100, maxLineStart, bufferSize} {
				var counter tokenPerEvent
				feed := func(stream string) (tokens int, allFiller bool) {
					allFiller = true
					for chunk := range slices.Chunk([]byte(strings.ReplaceAll(stream, "\n", newline)), size) {
						count, isFiller := counter.count(chunk)
						tokens += count
						allFiller = allFiller && isFiller
					}
					return tokens, allFiller
				}
				if tokens, allFiller := feed(c.preamble); tokens != 0 || !allFiller {
					t.Errorf("%s, %q, by %d: the preamble has %d tokens, or is not filler", name, newline, size, tokens)
				}
				if tokens, allFiller := feed(c.rest); tokens != c.tokens || allFiller {
					t.Errorf("%s, %q, by %d: counted %d tokens, and not %d", name, newline, size, tokens, c.tokens)
				}
				if kept := cap(counter.partial); kept > 2*maxLineStart {
					t.Errorf("%s, %q, by %d: %d bytes are kept", name, newline, size, kept)
				}
			}
		}
	}
}

func TestFormatOfAReplyDecidesWhatItsTokensAre(t *testing.T) {
	const filler = -1
	events := []string{": ping\n\n", dataEvent("a") + dataEvent("b")}
	for _, c := range []struct {
		status                int
		contentType, encoding string
		length                int64
		chunks                []string
		want                  []int
	}{
		{200, "Text/Event-Stream ; charset=utf-8", "", -1, events, []int{filler, 2}},
		{200, "text/event-stream", "identity", -1, events, []int{filler, 2}},
		{200, "text/event-stream", "gzip", -1, events, []int{0, 0}},
		{500, "text/event-stream", "", -1, events, []int{0, 0}},
		{200, "text/event-stream", "", -1, []string{"Once", " upon\n\n", ": a"}, []int{1, 1, 1}},
		{200, "text/event-stream", "", -1, []string{"data: " + strings.Repeat("a", maxLineStart), "a", "\n\n", ":\n"}, []int{1, 0, 0, filler}},
		{200, "application/x-ndjson", "", -1, []string{"\r\n", "{}\n{}\r\n{", "}\n", "\n", "{}"}, []int{filler, 3, 0, filler, 1}},
		{200, "text/plain; charset=utf-8", "", -1, events, []int{1, 1}},
		{200, "text/plain", "", 26, events, []int{0, 0}},
		{200, "application/json", "", -1, events, []int{0, 0}},
	} {
		counter := tokenCounterFor(&http.Response{
			StatusCode: c.status, ContentLength: c.length,
			Header: http.Header{"Content-Type": {c.contentType}, "Content-Encoding": {c.encoding}},
		})
		var got []int
		for _, chunk := range c.chunks {
			tokens, isFiller := counter.count([]byte(chunk))
			if isFiller {
				tokens = filler
			}
			got = append(got, tokens)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%d %s %s with %.20q gave %v, and not %v", c.status, c.contentType, c.encoding, c.chunks, got, c.want)
		}
	}
}
