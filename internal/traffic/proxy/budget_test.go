package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

func TestBodyIsKeptOnlyUntilItsReplyBegins(t *testing.T) {
	const size = 1_000_000
	for _, unsent := range []int{0, 1} {
		arrived, begin := make(chan struct{}), make(chan struct{})
		r := newRig(t, patient, func(w http.ResponseWriter, request *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			_, _ = io.CopyN(io.Discard, request.Body, size)
			close(arrived)
			<-begin
			_ = control.Flush()
			hang(w, request)
		})
		conn := r.dial()
		conn.send(fmt.Sprintf("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", size+unsent, make([]byte, size)))
		<-arrived
		if used := r.bodies.Used(); used != int64(size+unsent) {
			t.Errorf("before the reply, the body takes %d bytes", used)
		}
		close(begin)
		_, _ = conn.reader.Peek(1)
		if used := r.bodies.Used(); used != 0 {
			t.Errorf("with %d bytes still to come, the body takes %d bytes during the reply", unsent, used)
		}
	}
}

func TestBodyThatTheBudgetHasNoRoomForIsStreamed(t *testing.T) {
	body := strings.Repeat("0123456789", 50_000)
	for _, room := range []int64{0, 100_000} {
		r := newRig(t, patient, echo)
		taken := r.bodies.Limit()/2 - room
		r.must(r.bodies.Take(taken, memory.Small))
		if status, reply, err := r.post(t.Context(), body); status != 200 || reply != body {
			t.Errorf("%d with %d bytes, %v", status, len(reply), err)
		}
		r.await("the body is released", func() bool { return r.bodies.Used() == taken })
	}
}

func TestFullBudgetStillLetsACallMoveOnFromAFullReplica(t *testing.T) {
	calls := patient
	calls.MaxInflight = 1
	// The first body is small enough to be kept in any case. The second is not sent until the replica asks for it.
	for _, size := range []int{1000, 100_000} {
		r := newRig(t, calls, func(w http.ResponseWriter, _ *http.Request) { full(w, &http.Request{Body: http.NoBody}) }, echo)
		r.must(r.bodies.Take(r.bodies.Limit(), memory.Small))
		body := strings.Repeat("x", size)
		if status, reply, err := r.post(t.Context(), body); status != 200 || reply != body {
			t.Errorf("%d bytes gave %d with %d bytes, %v", size, status, len(reply), err)
		}
	}
}
