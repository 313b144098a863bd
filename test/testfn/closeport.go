package main

import (
	"net/http"
	"syscall"
)

func init() { paths["/close-port"] = closePort }

// closePort makes the process stop listening, and run on. Marking it as hung keeps the failed Accept from ending it.
func closePort(w http.ResponseWriter, _ *http.Request) {
	hung.Store(true)
	w.Header().Set("Connection", "close")
	for fd := range 64 {
		if listens, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN); listens == 1 {
			report(w, syscall.Shutdown(fd, syscall.SHUT_RDWR))
		}
	}
}
