package usage

import (
	"bytes"
	"strings"
	"testing"
)

func fullFilter() *filter { return &filter{ask: &ask{final: true, running: true, timings: true}} }

func filtered(stream []byte, sizes ...byte) []byte {
	var out []byte
	f := fullFilter()
	inPieces(stream, sizes, func(piece []byte) { out = append(out, f.write(piece, false)...) })
	return append(out, f.write(nil, true)...)
}

const (
	counts     = `"usage":{"prompt_tokens":9,"completion_tokens":1}`
	closes     = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	onlyCounts = `{"choices":[],` + counts + `}`
)

// streams maps what a server sends to what the caller gets, or to "" if that is the same.
var streams = map[string]string{
	events(`{`+counts+` , "choices":[{"text":"a"}]}`, closes):                                   events(`{ "choices":[{"text":"a"}]}`, closes),
	events(token, closes, `{"choices":[{"index":0,"delta":{}}],`+counts+`}`, "[DONE]"):          events(token, closes, "[DONE]"),
	strings.ReplaceAll(events(token, closes, onlyCounts, "[DONE]"), "\n", "\r\n"):               strings.ReplaceAll(events(token, closes, "[DONE]"), "\n", "\r\n"),
	events(closes) + ": ping\n\nid: 3\n" + events(onlyCounts, "[DONE]"):                         events(closes) + ": ping\n\nid: 3\n\n" + events("[DONE]"),
	events(`{"choices":[{"delta":{"tool_calls":[{}]},"matched_stop":null}],` + counts + `}`):    events(`{"choices":[{"delta":{"tool_calls":[{}]},"matched_stop":null}],"usage":null}`),
	events(token, `{"choices":[{"delta":{},"finish_reason":"stop"}],`+counts+`}`, "[DONE]"):     "",
	events(`{"error":{"message":"usage"}}`, `{"choices":[],"usage":null}`, `{"choices":[],"us`): "",
	events(token) + "data: " + closes:                                                           "",
	"Bare text, with no end of line":                                                            "",
}

func TestCallerGetsOnlyWhatItAskedFor(t *testing.T) {
	for stream, want := range streams {
		if want == "" {
			want = stream
		}
		for _, size := range []byte{0, 255} {
			if got := filtered([]byte(stream), size); string(got) != want {
				t.Errorf("%q became %q, and not %q", stream, got, want)
			}
		}
	}
}

func TestNoOutputIsHeldBack(t *testing.T) {
	for _, piece := range []string{
		events(token), events(`{"choices":[{"text":"a","finish_reason":"stop","stop_reason":null}]}`), "Bare", "data: bare", ": ping\n",
		`data: {"choices":[{"text":"` + strings.Repeat("a", maxLine),
	} {
		if got := fullFilter().write([]byte(piece), false); string(got) != piece {
			t.Errorf("of %.80q, the caller has %.80q", piece, got)
		}
	}
}

func FuzzAnySplitGivesTheSameBytes(f *testing.F) {
	for stream := range streams {
		f.Add([]byte(stream), []byte{0, 7})
	}
	f.Fuzz(func(t *testing.T, stream, sizes []byte) {
		whole, split := filtered(stream), filtered(stream, sizes...)
		if !bytes.Equal(whole, split) {
			t.Errorf("got %q whole, and %q in pieces", whole, split)
		}
		mayChange := bytes.Contains(stream, []byte("usage")) || bytes.Contains(stream, []byte("timings")) || bytes.Contains(stream, []byte(`\u`))
		if !mayChange && !bytes.Equal(whole, stream) {
			t.Errorf("%q became %q", stream, whole)
		}
	})
}
