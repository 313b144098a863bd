package main

import (
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

var hung atomic.Bool

// hang answers, and then makes the process hang with its port open. A host process stops itself with SIGSTOP. The kernel
// ignores that signal for a container's first process, which so only ceases to serve.
func hang(w http.ResponseWriter, _ *http.Request) {
	hung.Store(true)
	w.Header().Set("Connection", "close")
	time.AfterFunc(100*time.Millisecond, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) })
}

func blockIfHung() {
	if hung.Load() {
		time.Sleep(time.Hour)
	}
}

// hangingListener serves no new connection once the process is hung.
type hangingListener struct{ net.Listener }

func (l hangingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	blockIfHung()
	return conn, err
}
