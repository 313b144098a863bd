package probe

import (
	"net"
	"syscall"
	"testing"
	"time"
)

func TestOnlyAPortOnWhichNothingListensIsClosed(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener := listen(t)
	address := listener.Addr().String()
	if PortIsClosed(t.Context(), address) {
		t.Error("an open port counts as closed")
	}

	// Listening again with a backlog of 0 makes the connection above fill the backlog.
	raw, err := listener.(*net.TCPListener).SyscallConn()
	must(err)
	must(raw.Control(func(fd uintptr) { must(syscall.Listen(int(fd), 0)) }))
	if _, err := net.DialTimeout("tcp", address, 100*time.Millisecond); err == nil {
		t.Fatal("the backlog is not full")
	}
	if PortIsClosed(t.Context(), address) {
		t.Error("a full backlog counts as a closed port")
	}

	must(listener.Close())
	if !PortIsClosed(t.Context(), address) {
		t.Error("a closed port does not count as one")
	}

	var limit syscall.Rlimit
	must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	closed := PortIsClosed(t.Context(), address)
	must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if closed {
		t.Error("a prober with no descriptor has an opinion")
	}
}
