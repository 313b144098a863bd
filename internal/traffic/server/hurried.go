package server

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// hurriedSocket is the socket beneath a TLS connection. It can be told not to wait, and then fails as at a deadline where it would
// have waited. A deadline cannot do that, because Go does not even try a read or a write once the deadline has passed.
type hurriedSocket struct {
	*net.TCPConn
	// hurriedRead is used only by the goroutine that is reading.
	hurriedRead bool
	// hurriedWrites is above 0 while writes must not wait.
	hurriedWrites atomic.Int32
}

func (s *hurriedSocket) Read(p []byte) (int, error) {
	if !s.hurriedRead {
		return s.TCPConn.Read(p)
	}
	n, err := s.try(unix.Read, p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (s *hurriedSocket) Write(p []byte) (int, error) {
	if s.hurriedWrites.Load() == 0 {
		return s.TCPConn.Write(p)
	}
	n, err := s.try(unix.Write, p)
	if n < len(p) && err == nil {
		return n, io.ErrShortWrite
	}
	return n, err
}

// stopWaitingToWrite ends a write that is waiting, and keeps all later ones from waiting.
func (s *hurriedSocket) stopWaitingToWrite() {
	s.hurriedWrites.Add(1)
	_ = s.SetWriteDeadline(time.Now()) // This fails only on a closed socket, on which no write waits.
}

// try makes one system call on the socket, which Go has made non-blocking.
func (s *hurriedSocket) try(call func(fd int, p []byte) (int, error), p []byte) (n int, err error) {
	raw, err := s.SyscallConn()
	if err != nil {
		return 0, err
	}
	if closedErr := raw.Control(func(fd uintptr) { n, err = call(int(fd), p) }); closedErr != nil {
		return 0, closedErr
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		err = os.ErrDeadlineExceeded
	}
	return max(n, 0), err
}
