package proxy_test

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) await(what string, happened func() bool) {
	r.Helper()
	for start := time.Now(); !happened(); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			r.Fatalf("still waiting until %s", what)
		}
	}
}

// configure gives the function /metrics as a passive path, /sleep as its park path, and a park-after.
func (r *rig) configure(parkAfter time.Duration) {
	paths, err := function.ReadPaths(map[string]string{function.KeyPassivePaths: "/metrics", slice.KeyParkPath: "/sleep"})
	r.must(err)
	r.target.PassivePaths = paths.Passive
	r.target.HiddenPaths = map[string][]function.HiddenPath{"v1": paths.Hidden}
	r.target.ParkAfter = parkAfter
	r.table.Set(ref, r.target)
}

// drain withdraws the first replica, and waits until it has no call.
func (r *rig) drain() {
	r.Helper()
	r.target.Endpoints[0].Parked = true
	r.table.Set(ref, r.target)
	r.await("the replica is drained", func() bool { return !r.table.InUse(ref, "r0") })
}

// send makes a GET on a connection of its own. The headers must each end with CRLF.
func (r *rig) send(path, headers string) *bufio.Reader {
	conn, err := r.connect()
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	r.must(conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, "GET "+path+" HTTP/1.1\r\nHost: x\r\n"+headers+"\r\n")
	r.must(err)
	return bufio.NewReader(conn)
}

func (r *rig) readReply(from *bufio.Reader) (status int, body string, err error) {
	response, err := http.ReadResponse(from, nil)
	r.must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

// echoMessages serves a WebSocket, and reports the error that ended it.
func echoMessages(ended chan<- error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover})
		for err == nil {
			var message []byte
			if _, message, err = conn.Read(r.Context()); err == nil {
				err = conn.Write(r.Context(), websocket.MessageText, message)
			}
		}
		ended <- err
	}
}

func (r *rig) dialWebSocket(path string) *websocket.Conn {
	options := &websocket.DialOptions{HTTPClient: client, CompressionMode: websocket.CompressionContextTakeover}
	conn, _, err := websocket.Dial(r.Context(), r.url+path, options) //nolint:bodyclose // The library closes it.
	r.must(err)
	r.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

func (r *rig) requireGoingAway(who string, err error) {
	r.Helper()
	closed, _ := errors.AsType[websocket.CloseError](err)
	if closed.Code != websocket.StatusGoingAway || !strings.Contains(closed.Reason, "room on the GPU") {
		r.Errorf("the %s got %v", who, err)
	}
}

func TestWebSocketThatOnlyPingsIsSilentAndIsClosedCleanlyByADrain(t *testing.T) {
	replicaGot, callerGot := make(chan error, 1), make(chan error, 1)
	r := newRig(t, patient, echoMessages(replicaGot))
	r.configure(200 * time.Millisecond)
	conn := r.dialWebSocket("/")
	replies := make(chan string)
	go func() {
		for {
			_, message, err := conn.Read(t.Context())
			if err != nil {
				callerGot <- err
				return
			}
			replies <- string(message)
		}
	}()
	r.await("it is silent", func() bool {
		r.must(conn.Ping(t.Context()))
		return r.table.Load(ref).Silent == 1
	})

	before := time.Now()
	message := strings.Repeat("still here ", 1000)
	r.must(conn.Write(t.Context(), websocket.MessageText, []byte(message)))
	if <-replies != message {
		t.Error("the message came back changed")
	}
	if quiet := r.table.Load(ref).Quiet; quiet > time.Since(before) {
		t.Errorf("after a message, the function has been quiet for %s", quiet)
	}
	r.drain()
	if took := time.Since(before); took < r.target.ParkAfter {
		t.Errorf("it was closed %s after a message", took)
	}
	r.requireGoingAway("caller", <-callerGot)
	r.requireGoingAway("replica", <-replicaGot)
	r.requireOutcomes("r0:answered*1")
}

func TestWebSocketOnAPassivePathIsClosedCleanlyThoughItsCallerIsNotReading(t *testing.T) {
	replicaGot := make(chan error, 1)
	r := newRig(t, patient, echoMessages(replicaGot))
	r.configure(0)
	conn := r.dialWebSocket("/metrics")
	r.drain()
	r.requireGoingAway("replica", <-replicaGot)
	_, _, err := conn.Read(t.Context())
	r.requireGoingAway("caller", err)
	if len(r.table.Loads()) > 0 {
		t.Errorf("it counted as %+v", r.table.Loads())
	}
}

// switchAndIgnore accepts any upgrade, and then drops all that it gets. It answers 200 if no upgrade is offered.
func switchAndIgnore(w http.ResponseWriter, r *http.Request) {
	if r.Header["Upgrade"] == nil {
		return
	}
	conn, _, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+r.Header.Get("Upgrade")+"\r\n\r\n")
	_, _ = io.Copy(io.Discard, conn)
}

func TestSilentConnectionEndsThoughNeitherEndAnswers(t *testing.T) {
	for protocol, wantsFrame := range map[string]bool{"WebSocket": true, "other": false} {
		r := newRig(t, patient, switchAndIgnore)
		r.configure(time.Millisecond)
		conn := r.send("/", "Connection: Upgrade\r\nUpgrade: "+protocol+"\r\n")
		if status, _, err := r.readReply(conn); status != http.StatusSwitchingProtocols {
			t.Fatal(status, err)
		}
		r.drain()
		if rest, err := io.ReadAll(conn); err != nil || len(rest) > 0 != wantsFrame {
			t.Errorf("%s ended with %q, %v", protocol, rest, err)
		}
	}
}

func TestDrainCutsOffPassiveCalls(t *testing.T) {
	arrived := make(chan struct{})
	r := newRig(t, patient, func(w http.ResponseWriter, request *http.Request) {
		arrived <- struct{}{}
		for piece, floods := make([]byte, 1<<20), request.URL.RawQuery == "flood"; floods; {
			_, err := w.Write(piece)
			floods = err == nil
		}
		hang(w, request)
	})
	r.configure(0)
	hung, unread := r.send("/metrics", ""), r.send("/metrics?flood", "")
	<-arrived
	<-arrived
	r.drain()
	if status, body, _ := r.readReply(hung); status != http.StatusServiceUnavailable || !strings.Contains(body, "room on the GPU") {
		t.Errorf("a call with no reply yet got %d %s", status, body)
	}
	if status, _, err := r.readReply(unread); status == http.StatusOK && err == nil {
		t.Error("a reply that was cut off looks complete")
	}
	r.requireOutcomes("")
}

func TestPassiveCallMovesOnFromAClosedPort(t *testing.T) {
	r := newRig(t, patient, nil, echo)
	r.configure(0)
	if status, body, _ := r.readReply(r.send("/metrics", "")); status != http.StatusOK {
		t.Errorf("got %d %s", status, body)
	}
	r.requireOutcomes("")
}
