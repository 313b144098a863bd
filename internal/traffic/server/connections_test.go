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

func TestBurstOfConnectionsIsRefusedAndClosesNoneThatIsNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := &connTracker{limit: 1, all: map[net.Conn]*trackedConn{}}
		connect := func() (told string) {
			client, conn := net.Pipe()
			defer client.Close()
			go tracker.onStateChange(conn, http.StateNew)
			_ = client.SetReadDeadline(time.Now().Add(time.Millisecond))
			reply, _ := io.ReadAll(client)
			return string(reply)
		}
		connect()
		if told := connect(); !strings.Contains(told, "--max-connections") {
			t.Errorf("the second connection was told %q", told)
		}
		time.Sleep(minIdleToClose)
		if told := connect(); told != "" {
			t.Errorf("beside a connection that sends nothing, another was told %q", told)
		}
	})
}
