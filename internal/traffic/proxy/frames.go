package proxy

import (
	"crypto/rand"
	"encoding/binary"
)

// These are the parts of a WebSocket frame's header (RFC 6455, section 5.2) that the proxy looks at.
const (
	finalBit, opcodeBits = 0x80, 0x0f
	maskBit, lengthBits  = 0x80, 0x7f
	// opClose is the lowest opcode of a control frame. Ping and pong follow it.
	opClose = 0x8
	// length16 and length64 say that the payload's length follows in 2 or in 8 bytes.
	length16, length64 = 126, 127
	maskBytes          = 4
	maxHeaderBytes     = 2 + 8 + maskBytes
	maxControlPayload  = 125
	statusGoingAway    = 1001
)

// frameScanner follows the frames in one direction of a WebSocket. WebSocket libraries read whole messages from a
// connection that they own, while the proxy passes bytes on as they come, whatever extensions the two ends agreed on.
type frameScanner struct {
	// header has the first headerRead bytes of the current frame. headerRead is 0 between frames.
	header     [maxHeaderBytes]byte
	headerRead int
	// payloadLeft counts the bytes that the current frame still lacks, once its header is complete.
	payloadLeft uint64
	// closed says that a whole close frame has passed.
	closed bool
}

func (s *frameScanner) betweenFrames() bool { return s.headerRead == 0 }

// scan takes the start of data, up to the end of one frame at most. It returns how many bytes it took, and whether
// those belong to a message and not to a control frame.
func (s *frameScanner) scan(data []byte) (taken int, message bool) {
	for s.headerRead < s.headerLength() && taken < len(data) {
		s.header[s.headerRead] = data[taken]
		s.headerRead++
		taken++
		if s.headerRead == s.headerLength() {
			s.payloadLeft = s.payloadLength()
		}
	}
	payload := min(s.payloadLeft, uint64(len(data)-taken))
	s.payloadLeft -= payload
	opcode := s.header[0] & opcodeBits
	if s.headerRead == s.headerLength() && s.payloadLeft == 0 {
		s.headerRead = 0
		s.closed = s.closed || opcode == opClose
	}
	return taken + int(payload), opcode < opClose
}

// headerLength returns the length of the current frame's header, as far as its first bytes tell.
func (s *frameScanner) headerLength() int {
	length := 2
	if s.headerRead < length {
		return length
	}
	switch s.header[1] & lengthBits {
	case length16:
		length += 2
	case length64:
		length += 8
	}
	if s.header[1]&maskBit != 0 {
		length += maskBytes
	}
	return length
}

func (s *frameScanner) payloadLength() uint64 {
	switch length := s.header[1] & lengthBits; length {
	case length16:
		return uint64(binary.BigEndian.Uint16(s.header[2:]))
	case length64:
		return binary.BigEndian.Uint64(s.header[2:])
	default:
		return uint64(length)
	}
}

// goingAwayFrame returns a close frame with status 1001 and a reason in ASCII. A frame for a server must be masked.
func goingAwayFrame(reason string, masked bool) []byte {
	payload := append(binary.BigEndian.AppendUint16(nil, statusGoingAway), reason...)
	payload = payload[:min(len(payload), maxControlPayload)]
	frame := []byte{finalBit | opClose, byte(len(payload))}
	if masked {
		var mask [maskBytes]byte
		_, _ = rand.Read(mask[:]) // It never fails.
		frame[1] |= maskBit
		frame = append(frame, mask[:]...)
		for i := range payload {
			payload[i] ^= mask[i%maskBytes]
		}
	}
	return append(frame, payload...)
}
