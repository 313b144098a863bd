package openai

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

// pack writes to memory, which cannot fail. Its zstd declares no size, as that of a client which streams does not.
func pack(encoding, text string) string {
	var packed bytes.Buffer
	var w interface {
		io.WriteCloser
		Flush() error
	}
	switch encoding {
	case "zstd":
		w, _ = zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	case "deflate":
		w = zlib.NewWriter(&packed)
	default:
		w = gzip.NewWriter(&packed)
	}
	_, _ = io.WriteString(w, text)
	_, _ = w.Flush(), w.Close()
	return packed.String()
}

func packWithSize(text string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithSingleSegment(true), zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(text), nil))
}

func TestServerGetsAPackedBodyPlain(t *testing.T) {
	const limit = 300_000
	r := newRig(t, limited(limit, 4*limit))
	r.deploy("f", "m", func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		fmt.Fprintf(w, "%d%s%s", request.ContentLength, request.Header["Content-Encoding"], body)
	})
	for _, body := range []string{forM, prompt(initialBufferSize), prompt(limit)} {
		want := fmt.Sprintf("%d[]%s", len(body), body)
		for encoding, packed := range map[string]string{
			"gzip": pack("gzip", body), "X-GZip": pack("gzip", body[:5]) + pack("gzip", body[5:]), "deflate": pack("deflate", body),
			"zstd": pack("zstd", body), "ZSTD": packWithSize(body), "identity, zstd": packWithSize(body[:5]) + pack("zstd", body[5:]),
		} {
			header := "Content-Encoding: " + encoding
			r.do(chat, packed, header).is(200, want)
			r.begin(chat, header, "Transfer-Encoding: chunked").send(fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(packed), packed)).reply().is(200, want)
		}
	}
	r.do(chat, forM, "Content-Encoding: identity").is(200, "14[identity]"+forM)
	r.do("GET /v1/voices?model=m", "", "Content-Encoding: gzip").is(200, "0[gzip]")

	for _, encoding := range []string{"gzip", "deflate", "zstd"} {
		header, packed := "Content-Encoding: "+encoding, pack(encoding, prompt(1000))
		r.do(chat, pack(encoding, prompt(limit+1)), header).refuses(413, "once unpacked")
		r.do(chat, forM, header).refuses(400, "it is not the "+encoding)
		r.do(chat, packed[:len(packed)-2], header).refuses(400, "it is not the "+encoding)
		r.do(chat, pack(encoding, ""), header).refuses(400, "model: it is missing")
	}
	r.do(chat, packWithSize(prompt(limit+1)), "Content-Encoding: zstd").refuses(413, "once unpacked")
	for _, encoding := range []string{"br", "gzip, gzip"} {
		if got := r.do(chat, forM, "Content-Encoding: "+encoding); got.refuses(415, "gzip, zstd") == nil || got.header.Get("Accept-Encoding") == "" {
			t.Errorf("the headers are %v", got.header)
		}
	}
	r.await("the memory is free", func() bool { return r.bufferedBytes() == 0 })

	if err := r.Bodies.Take(3*limit, memory.Small); err != nil {
		t.Fatal(err)
	}
	r.do(chat, pack("zstd", prompt(limit)), "Content-Encoding: zstd").refuses(429, "--body-memory")
}

func TestBombTakesLittleMoreMemoryThanTheLimit(t *testing.T) {
	const limit = 1 << 20
	bodies := &bodyBuffers{maxBody: limit, budget: memory.NewBodyBudget(memory.DefaultBodies, "body-memory", nil)}
	// The frame declares a window of 512 MiB and no size. Each block stands for 128 KiB of one byte.
	wideFrame := "\x28\xb5\x2f\xfd\x00\x98" + strings.Repeat("\x02\x00\x10a", 100_000)
	for encoding, bomb := range map[string]string{"gzip": strings.Repeat(pack("gzip", prompt(limit)), 500), "zstd": wideFrame} {
		packed := []byte(bomb)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		plain, err := bodies.unpack(encoding, packed)
		runtime.ReadMemStats(&after)
		plain.Release()
		if taken := after.TotalAlloc - before.TotalAlloc; refusal.Status(err) != 413 || taken > 16*limit {
			t.Errorf("%s allocated %d bytes, and gave %v", encoding, taken, err)
		}
	}
}

// FuzzUnpack checks that any bytes give a body within the limit, a 400 or a 413, and that packing them loses nothing.
func FuzzUnpack(f *testing.F) {
	for _, seed := range []string{pack("gzip", forM), pack("zstd", prompt(50_000)), packWithSize(forM), pack("deflate", forM)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		bodies := &bodyBuffers{maxBody: int64(40_000 + len(data)), budget: memory.NewBodyBudget(memory.DefaultBodies, "body-memory", nil)}
		for _, encoding := range []string{"gzip", "deflate", "zstd"} {
			plain, err := bodies.unpack(encoding, data)
			if status := refusal.Status(err); err == nil && int64(len(plain.Bytes)) > bodies.maxBody || err != nil && status != 400 && status != 413 {
				t.Errorf("%s gives %d bytes, %v", encoding, len(plain.Bytes), err)
			}
			plain.Release()
			if plain, err = bodies.unpack(encoding, []byte(pack(encoding, string(data)))); err != nil || !bytes.Equal(plain.Bytes, data) {
				t.Errorf("%s gives back %q, %v", encoding, plain.Bytes, err)
			}
			plain.Release()
		}
		if used := bodies.budget.Used(); used != 0 {
			t.Errorf("%d bytes stay taken", used)
		}
	})
}
