package proxy

import (
	"io"
	"sync"
	"sync/atomic"
)

// pipe is one direction of a tunnel.
type pipe struct {
	from io.Reader
	to   io.Writer
	// onBytes is called before any bytes are passed on, and onMessage before those of a message.
	onBytes, onMessage func()
	// closeFrame, once set, is to be sent as soon as the current frame is complete. No later frame is passed on.
	closeFrame atomic.Pointer[[]byte]

	mu sync.Mutex // guards the fields below, and writes to the destination
	// frames is nil unless the tunnel is a WebSocket. In any other protocol, all bytes count as messages.
	frames *frameScanner
	// closeSent says that closeFrame has been sent. What the source still sends is then dropped.
	closeSent bool
}

// copy passes bytes on until either end fails, or the source has answered the proxy's close with its own.
func (p *pipe) copy() {
	var buffers copyBuffer
	defer buffers.release()
	for n := 0; ; {
		buffer := buffers.next(n)
		var err error
		n, err = p.from.Read(buffer)
		if n > 0 && !p.pass(buffer[:n]) || err != nil {
			return
		}
	}
}

// pass handles bytes that came from the source, and reports whether the pipe should go on.
func (p *pipe) pass(data []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closeFrame.Load() != nil {
		return p.passWhileClosing(data)
	}
	p.onBytes()
	if p.frames == nil || p.scanAll(data) {
		p.onMessage()
	}
	_, err := p.to.Write(data)
	return err == nil
}

// scanAll follows the frames in data, and reports whether any of its bytes belong to a message.
func (p *pipe) scanAll(data []byte) (hasMessage bool) {
	for len(data) > 0 {
		taken, message := p.frames.scan(data)
		hasMessage = hasMessage || message
		data = data[taken:]
	}
	return hasMessage
}

// passWhileClosing passes on the rest of a frame that was under way, and nothing after it. Write errors are ignored,
// so that the source can finish its closing handshake even if the destination has gone.
func (p *pipe) passWhileClosing(data []byte) bool {
	p.sendCloseBetweenFrames()
	if !p.closeSent {
		taken, _ := p.frames.scan(data)
		_, _ = p.to.Write(data[:taken])
		data = data[taken:]
		p.sendCloseBetweenFrames()
	}
	p.scanAll(data)
	return !p.frames.closed
}

// sendClose sends closeFrame now, unless a frame is under way. It waits for any write that is blocked.
func (p *pipe) sendClose() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sendCloseBetweenFrames()
}

func (p *pipe) sendCloseBetweenFrames() {
	if p.closeSent || !p.frames.betweenFrames() {
		return
	}
	p.closeSent = true
	// If the source's own close frame has been passed on, nothing may follow it.
	if !p.frames.closed {
		_, _ = p.to.Write(*p.closeFrame.Load()) // A destination that has gone needs no close frame.
	}
}
