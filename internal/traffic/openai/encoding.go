package openai

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

// acceptedEncodings lists the encodings as the header Accept-Encoding does.
const acceptedEncodings = "gzip, zstd, deflate"

// unpacker fills an empty buffer with the content of a packed body, within the limits.
type unpacker func(b *bodyBuffers, packed []byte, plain *memory.Buffer) error

var unpackers = map[string]unpacker{
	"gzip": (*bodyBuffers).gunzip, "x-gzip": (*bodyBuffers).gunzip, "deflate": (*bodyBuffers).inflate, "zstd": (*bodyBuffers).unzstd,
}

// encodingOf returns the key in unpackers for a request's body, or "" for a plain body.
func encodingOf(header http.Header) (encoding string, err error) {
	written := strings.Join(header["Content-Encoding"], ",")
	for name := range strings.SplitSeq(written, ",") {
		switch name = strings.ToLower(strings.TrimSpace(name)); {
		case name == "" || name == "identity":
		case encoding != "" || unpackers[name] == nil:
			return "", refusal.New(http.StatusUnsupportedMediaType,
				"Content-Encoding: %.80q cannot be unpacked; send the body plain, or in one of %s", written, acceptedEncodings)
		default:
			encoding = name
		}
	}
	return encoding, nil
}

// unpack returns a buffer with the content of a packed body. The result must be released, even with an error. A body is
// unpacked only once all of it has come, so a slow sender holds no decoder.
func (b *bodyBuffers) unpack(encoding string, packed []byte) (*memory.Buffer, error) {
	plain := b.budget.NewBuffer()
	err := unpackers[encoding](b, packed, plain)
	if int64(len(plain.Bytes)) > b.maxBody {
		return plain, b.unpacksTooLarge()
	}
	if _, isRefusal := errors.AsType[*refusal.Error](err); err != nil && !isRefusal {
		err = refusal.Invalid("body: it is not the %s that its Content-Encoding announces (%.200v); pack it again, or send it plain",
			encoding, err)
	}
	return plain, err
}

func (b *bodyBuffers) unpacksTooLarge() error {
	return refusal.New(http.StatusRequestEntityTooLarge,
		"body: once unpacked, it is over the limit of %d bytes (--openai-max-body); send less", b.maxBody)
}

// enlarge gives a buffer that has proved too small its next capacity, which is at least atLeast. The largest is over the limit
// by the slack that a decoder needs to find the end of the largest body.
func (b *bodyBuffers) enlarge(plain *memory.Buffer, atLeast int, slack int64) error {
	if int64(cap(plain.Bytes)) > b.maxBody {
		return b.unpacksTooLarge()
	}
	capacity := int64(max(2*cap(plain.Bytes), atLeast, initialBufferSize))
	if capacity >= b.maxBody {
		capacity = b.maxBody + slack
	}
	return plain.Grow(capacity, memory.ShareFor(min(capacity, b.maxBody)))
}

func (b *bodyBuffers) gunzip(packed []byte, plain *memory.Buffer) error {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return b.fill(plain, reader, len(packed))
}

func (b *bodyBuffers) inflate(packed []byte, plain *memory.Buffer) error {
	reader, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return b.fill(plain, reader, len(packed))
}

// fill reads a decoder to its end. The decoders of gzip and deflate have a small window of a fixed size, and need no closing.
func (b *bodyBuffers) fill(plain *memory.Buffer, decoder io.Reader, packedSize int) error {
	for {
		size := len(plain.Bytes)
		if size == cap(plain.Bytes) {
			if err := b.enlarge(plain, packedSize, 1); err != nil {
				return err
			}
		}
		n, err := decoder.Read(plain.Bytes[size:cap(plain.Bytes)])
		plain.Bytes = plain.Bytes[:size+n]
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// zstdDecoder unpacks a few bodies at a time. It uses the output as its window, so a frame cannot make it take memory by
// declaring a large one.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	const atOnce = 4
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(atOnce), zstd.WithDecodeAllCapLimit(true))
})

// unzstd begins anew with a larger buffer whenever the content does not fit, since a frame need not declare its size.
func (b *bodyBuffers) unzstd(packed []byte, plain *memory.Buffer) error {
	const largestBlock = 128 << 10
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	expected := len(packed)
	var frame zstd.Header
	if frame.Decode(packed) == nil && frame.HasFCS {
		if frame.FrameContentSize > uint64(b.maxBody) {
			return b.unpacksTooLarge()
		}
		expected = int(frame.FrameContentSize)
	}
	for {
		if err := b.enlarge(plain, expected, largestBlock); err != nil {
			return err
		}
		content, err := decoder.DecodeAll(packed, plain.Bytes)
		switch {
		case errors.Is(err, zstd.ErrDecoderSizeExceeded), err == nil && len(content) > cap(plain.Bytes):
		case err != nil && len(content)+largestBlock > cap(plain.Bytes):
			// The decoder takes a block that does not fit for a broken one, so only a try with room for it can tell.
		case err != nil:
			return err
		default:
			// The content is in the buffer already, unless the decoder has moved it in order to have slack.
			plain.Bytes = append(plain.Bytes, content...)
			return nil
		}
	}
}
