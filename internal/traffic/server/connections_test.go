package server

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestNewConnectionHasTimeToSendItsRequestBeforeItMakesWay(t *testing.T) {
	for _, sendsRequest := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			tracker := &connTracker{limit: 1, all: map[net.Conn]*trackedConn{}}
			_, first := net.Pipe()
			caller, second := net.Pipe()
			tracker.onStateChange(first, http.StateNew)
			go tracker.onStateChange(second, http.StateNew)
			time.Sleep(minIdleToClose / 2)
			if sendsRequest {
				tracker.onStateChange(first, http.StateActive)
			}
			_ = caller.SetReadDeadline(time.Now().Add(minIdleToClose))
			told, _ := io.ReadAll(caller)
			firstIsOpen := first.SetDeadline(time.Time{}) == nil
			if firstIsOpen != sendsRequest || strings.Contains(string(told), "--max-connections") != sendsRequest {
				t.Errorf("with a request: %t, the first is open: %t, and the second was told %q", sendsRequest, firstIsOpen, told)
			}
		})
	}
}
