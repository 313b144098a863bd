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
			var told [2]string
			var conns [2]net.Conn
			for i := range conns {
				var caller net.Conn
				caller, conns[i] = net.Pipe()
				defer caller.Close()
				go func() {
					reply, _ := io.ReadAll(caller)
					told[i] = string(reply)
				}()
			}
			tracker.onStateChange(conns[0], http.StateNew)
			go tracker.onStateChange(conns[1], http.StateNew)
			time.Sleep(minIdleToClose / 2)
			refused := 0
			if sendsRequest {
				tracker.onStateChange(conns[0], http.StateActive)
				refused = 1
			}
			time.Sleep(minIdleToClose)
			synctest.Wait()
			if !strings.Contains(told[refused], "--max-connections") || told[1-refused] != "" {
				t.Errorf("with a request: %t, the two were told %q", sendsRequest, told)
			}
			defer func() {
				if recover() == nil {
					t.Error("a request on the refused connection would run")
				}
			}()
			tracker.onStateChange(conns[refused], http.StateActive)
		})
	}
}
