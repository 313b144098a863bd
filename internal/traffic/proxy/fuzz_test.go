package proxy

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// inPieces returns a reader that gives data in pieces of 1 + size bytes.
func inPieces(data []byte, size uint8) io.Reader {
	var pieces []io.Reader
	for piece := range slices.Chunk(data, 1+int(size)) {
		pieces = append(pieces, bytes.NewReader(piece))
	}
	return io.MultiReader(pieces...)
}

// FuzzReply checks that a reply's head is read alike however it is split, that no field of the connection is passed on,
// and that an error's words for the caller are the proxy's own.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		"HTTP/1.1 200 OK\r\nConnection: close, X-Hop\r\nX-Hop: 1\r\nContent-Length: 2\r\n\r\nok",
		"HTTP/1.1 200 OK\nConnection: close,\n x-hop\nX-Hop: 1\n\nbody\r\n\r\n",
		"HTTP/1.0 307 Moved\r\nLocation: http://127.0.0.1:80/a\r\nKeep-Alive: timeout=1\r\n\r\n",
		"HTTP/1.1 103 Early Hints\r\nLink: <//127.0.0.1:80/a>\r\nRefresh: 1; url=http://localhost:80\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: A\r\n\r\n1\r\na\r\n0\r\nA: b\r\nUpgrade: c\r\n\r\n",
		"HTTP/1.1 099 Odd\r\n\r\n", "Traceback (most recent call last):\n",
	} {
		f.Add([]byte(seed), uint8(6))
	}
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		var whole, split replyReader
		whole.readFrom(bytes.NewReader(data))
		split.readFrom(inPieces(data, size))
		response, err := whole.readResponse(request)   //nolint:bodyclose // The body is in memory.
		other, otherErr := split.readResponse(request) //nolint:bodyclose // The body is in memory.
		if (err == nil) != (otherErr == nil) {
			t.Fatalf("whole it gives %v, and split %v", err, otherErr)
		}
		if err != nil {
			own := []string{"its reply is not valid HTTP", "it closed the connection", errHeadTooLarge.Error()}
			if !slices.Contains(own, kindOfTrouble(err)) {
				t.Fatalf("the caller is told %q", kindOfTrouble(err))
			}
			return
		}
		if response.StatusCode < 100 || response.StatusCode > 999 || !reflect.DeepEqual(response.Header, other.Header) {
			t.Fatalf("whole it gives %+v, and split %+v", response, other)
		}
		mayCloseUnannounced(response)
		_, _ = io.Copy(io.Discard, response.Body) // A broken body only leaves the trailers out.
		reply := httptest.NewRecorder()
		lease := &routing.Lease{Endpoint: model.Endpoint{Address: "127.0.0.1:80"}}
		(&exchange{call: &call{w: reply, mount: "/function/f"}, lease: lease}).copyHeader(response)
		trailer := forwardedTrailers(response.Header, response.Trailer)

		sent := textproto.NewReader(bufio.NewReader(bytes.NewReader(data)))
		_, _ = sent.ReadLine()
		header, _ := sent.ReadMIMEHeader()
		for _, value := range append(header["Connection"], "Connection, Keep-Alive, Transfer-Encoding, Upgrade") {
			for name := range strings.SplitSeq(value, ",") {
				name = strings.Trim(name, " \t")
				if len(reply.Header().Values(name))+len(trailer.Values(name)) > 0 {
					t.Fatalf("%q is passed on", name)
				}
			}
		}
		if location := reply.Header().Get("Location"); strings.HasPrefix(location, "http://127.0.0.1:80/") ||
			location != header.Get("Location") && location != "" && !strings.HasPrefix(location, "/function/f/") {
			t.Fatalf("%q became %q", header.Get("Location"), location)
		}
	})
}

// FuzzTokens checks that the count of a stream's tokens does not depend on where its chunks are split.
func FuzzTokens(f *testing.F) {
	for _, seed := range []string{
		"data: {\"choices\":[{\"delta\":{\"role\":\"a\"}}]}\n\ndata: a\r\n\r\n: ping\n\nevent: ping\ndata: b\n\ndata: [DONE]\n\n",
		"{\"a\":1}\n\n {\"a\":2}\n", "bare text\n", "data\r\n", "\u00a0\n",
		"data: " + strings.Repeat("a", maxLineStart) + "\n\n",
	} {
		f.Add([]byte(seed), uint8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		count := func(counter tokenCounter, size int) (sum int) {
			for chunk := range slices.Chunk(data, size) {
				tokens, isFiller := counter.count(chunk)
				if tokens < 0 || tokens > 0 && isFiller {
					t.Fatalf("%q has %d tokens, and is filler: %t", chunk, tokens, isFiller)
				}
				sum += tokens
			}
			return sum
		}
		if whole, split := count(&tokenPerLine{}, 1+len(data)), count(&tokenPerLine{}, 1+int(size)); whole != split {
			t.Errorf("as lines, it has %d tokens whole and %d split", whole, split)
		}
		// A stream that is not made of events is counted by its chunks.
		var one, other tokenPerEvent
		whole, split := count(&one, 1+len(data)), count(&other, 1+int(size))
		if one.malformed != other.malformed || !one.malformed && whole != split || len(other.partial) > maxLineStart {
			t.Errorf("as events, it has %d tokens whole and %d split, and is malformed: %t and %t", whole, split, one.malformed, other.malformed)
		}
	})
}

// FuzzPreamble checks that no text makes a chunk pass for a preamble, and that white space makes no difference.
func FuzzPreamble(f *testing.F) {
	for _, seed := range []string{
		`{"type":"ping"}`, `{"choices":[{"delta":{"tool_calls":[ ]}}]}`,
		`{"choices":[{"delta":{"role":"a","content":"","tool_calls":[]},"finish_reason":null}]}`, `{"choices":[{"text":"a"`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, _ := json.Marshal(string(data))
		if chunk := `{"choices":[{"delta":{"content":` + string(text) + `}}]}`; isPreamble([]byte(chunk)) != (len(data) == 0) {
			t.Errorf("%s is misjudged", chunk)
		}
		preamble := isPreamble(data)
		var indented bytes.Buffer
		if len(data) <= maxLineStart && json.Indent(&indented, data, "", " ") == nil && isPreamble(indented.Bytes()) != preamble {
			t.Errorf("%s is judged unlike %s", data, &indented)
		}
	})
}

// FuzzFrames checks that a WebSocket's bytes pass unchanged, and that its frames end at the same places however they are split.
func FuzzFrames(f *testing.F) {
	f.Add(slices.Concat(frame(textStart, 200, true), frame(ping, 0, false), goingAwayFrame("bye", true)), uint8(2))
	f.Add([]byte{0x82, length64, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1}, uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		follow := func(size int) (ends []int, closed, hasMessage bool) {
			var scanner frameScanner
			for at := 0; at < len(data); {
				taken, message := scanner.scan(data[at:min(at+size, len(data))])
				if taken <= 0 || taken > size {
					t.Fatalf("it took %d of %d bytes", taken, size)
				}
				at += taken
				hasMessage = hasMessage || message
				if scanner.betweenFrames() {
					ends = append(ends, at)
				}
			}
			return ends, scanner.closed, hasMessage
		}
		ends, closed, hasMessage := follow(len(data))
		if e, c, m := follow(1 + int(size)); !slices.Equal(e, ends) || c != closed || m != hasMessage {
			t.Errorf("whole it gives %v %t %t, and split %v %t %t", ends, closed, hasMessage, e, c, m)
		}
		var got bytes.Buffer
		(&pipe{from: inPieces(data, size), to: &got, frames: new(frameScanner), onBytes: func() {}, onMessage: func() {}}).copy()
		if !bytes.Equal(got.Bytes(), data) {
			t.Errorf("it passed %x", got.Bytes())
		}
	})
}
