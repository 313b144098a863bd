package proxy

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
)

// frame returns a WebSocket frame whose payload would read as close frames, if it were taken for headers.
func frame(first byte, length int, masked bool) []byte {
	out := []byte{first, byte(length)}
	switch {
	case length > 0xffff:
		out = binary.BigEndian.AppendUint64([]byte{first, length64}, uint64(length))
	case length > maxControlPayload:
		out = binary.BigEndian.AppendUint16([]byte{first, length16}, uint16(length))
	}
	if masked {
		out[1] |= maskBit
		length += maskBytes
	}
	return append(out, bytes.Repeat([]byte{finalBit | opClose}, length)...)
}

const textStart, continuation, ping, pong = 0x01, finalBit, finalBit | 0x9, finalBit | 0xa

func TestOnlyDataFramesAreMessagesHoweverTheBytesAreSplit(t *testing.T) {
	for _, size := range []int{1, 3, bufferSize} {
		for _, masked := range []bool{false, true} {
			var sawMessage bool
			var got, sent bytes.Buffer
			p := &pipe{to: &got, frames: new(frameScanner), onBytes: func() {}, onMessage: func() { sawMessage = true }}
			for _, c := range []struct {
				first  byte
				length int
			}{{ping, 0}, {textStart, 0}, {pong, 125}, {continuation, 126}, {ping, 4}, {textStart, 70000}, {ping, 4}} {
				sawMessage = false
				data := frame(c.first, c.length, masked)
				sent.Write(data)
				for piece := range slices.Chunk(data, size) {
					p.pass(piece)
				}
				if sawMessage != (c.first != ping && c.first != pong) || !p.frames.betweenFrames() || p.frames.closed {
					t.Fatalf("%+v in pieces of %d: message %t, %+v", c, size, sawMessage, p.frames)
				}
			}
			if !bytes.Equal(got.Bytes(), sent.Bytes()) {
				t.Error("the bytes were changed")
			}
		}
	}
}

func TestCloseFrameGoesBetweenFramesAndIsTheLast(t *testing.T) {
	underWay, ours, theirs := frame(ping, 9, true), goingAwayFrame("bye", false), frame(finalBit|opClose, 2, true)
	for split := 1; split <= len(underWay); split++ {
		var got bytes.Buffer
		p := &pipe{to: &got, frames: new(frameScanner), onBytes: func() {}}
		p.pass(underWay[:split])
		p.closeFrame.Store(&ours)
		p.sendClose()
		goesOn := p.pass(slices.Concat(underWay[split:], frame(textStart, 5, true)))
		if !goesOn || p.pass(theirs) || !bytes.Equal(got.Bytes(), slices.Concat(underWay, ours)) {
			t.Errorf("closed after %d bytes, it went on: %t, and passed %x", split, goesOn, got.Bytes())
		}
	}
}
