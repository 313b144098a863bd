// Package usage counts the tokens of calls to models, from what the servers say in their replies. Where a client has not asked
// for the usage of a stream, the package asks, and takes the answer out again before the client gets the stream.
package usage

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// Meter counts the tokens of one call. The proxy shows it each attempt and the reply. A call that is not counted has a nil
// Meter, on which Attempt, Growth, Edit, Refused and Reply do nothing.
type Meter struct {
	servers *Servers
	server  server
	// toSuccessor says that the server is the provider's successor, behind which are all of its functions.
	toSuccessor bool
	habit       habit
	// known says that the replica has answered a call at habit.accepts, so that a refusal cannot be due to the asking.
	known bool
	asks  [askNothing + 1]ask

	// These are nil until a successful reply has begun, and filter and gunzipper also where the reply needs none.
	counter   *counter
	filter    *filter
	gunzipper *gunzipper
	// filtered collects the filter's output while a chunk is being unpacked.
	filtered []byte
}

// NewMeter returns the meter for a call, or nil if the call is not counted. target is the path and query that the replica gets.
// A caller with a key is counted on any path, since a model server may have more routes than are known here.
func (s *Servers) NewMeter(r *http.Request, target string, hasKey bool) *Meter {
	if r.Method != http.MethodPost || !hasKey && !isPlainlyForAModel(target) {
		return nil
	}
	called := apiOf(target)
	if called == storedAPI {
		return nil
	}
	if called != unknownAPI {
		acceptOnlyGzip(r.Header)
	}
	return &Meter{servers: s, server: server{api: called}}
}

// acceptOnlyGzip narrows the encodings that a request accepts to the one that can be counted.
func acceptOnlyGzip(header http.Header) {
	offered := header["Accept-Encoding"]
	if offered == nil {
		return
	}
	accepted := "identity"
	for encoding := range strings.SplitSeq(strings.Join(offered, ","), ",") {
		name, weight, weighted := strings.Cut(strings.ReplaceAll(strings.ToLower(encoding), " ", ""), ";q=")
		// A weight that cannot be read is taken for 0, which refuses the encoding.
		if q, _ := strconv.ParseFloat(weight, 64); name == "gzip" && (!weighted || q > 0) {
			accepted = name
		}
	}
	header["Accept-Encoding"] = []string{accepted}
}

// WantsBody reports whether the call may be for a stream whose usage has to be asked for.
func (m *Meter) WantsBody() bool { return m.server.api == chatAPI || m.server.api == completionsAPI }

// ReadRequest finds out how to ask for the usage of a call that has this body. It keeps no part of the body.
func (m *Meter) ReadRequest(header http.Header, body []byte) {
	m.asks = asksFor(body)
	if m.asks[askRunning].splices == nil {
		return
	}
	if header["Accept-Encoding"] != nil {
		header["Accept-Encoding"] = []string{"identity"}
	}
	// A checksum would not match the body that the server gets.
	for _, name := range []string{"Content-Md5", "Content-Digest", "Repr-Digest", "Digest"} {
		delete(header, name)
	}
}

// Attempt says which replica the call is about to be sent to. isSuccessor says that it is no replica, but the provider that has
// taken this one's place in an upgrade.
func (m *Meter) Attempt(replica string, isSuccessor bool) {
	if m == nil || m.server.replica == replica {
		return
	}
	m.server.replica, m.toSuccessor = replica, isSuccessor
	if m.asks[askRunning].splices != nil {
		m.habit, m.known = m.servers.recall(m.server)
	}
}

// WentToSuccessor reports whether another provider has counted the call too.
func (m *Meter) WentToSuccessor() bool { return m.toSuccessor }

func (m *Meter) ask() *ask { return &m.asks[m.habit.accepts] }

// Growth is how many bytes Edit adds to the body in this attempt.
func (m *Meter) Growth() int64 {
	if m == nil {
		return 0
	}
	return m.ask().growth()
}

// Edit returns the body that the replica gets in this attempt.
func (m *Meter) Edit(body io.Reader) io.Reader {
	if m == nil || m.ask().splices == nil {
		return body
	}
	return &splicedReader{source: body, splices: m.ask().splices}
}

// Refused reports whether a reply's status may mean that the server does not take what was added to the body. The call should
// then be sent again, and will ask for less.
func (m *Meter) Refused(status int) bool {
	if m == nil || m.known || m.ask().splices == nil ||
		status != http.StatusBadRequest && status != http.StatusUnprocessableEntity {
		return false
	}
	m.habit.accepts++
	return true
}

// Reply takes the head of the reply that the caller will get, and may change its headers. It reports whether the reply's body
// must go through Pass.
func (m *Meter) Reply(response *http.Response) bool {
	if m == nil || response.StatusCode/100 != 2 {
		return false
	}
	mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	events := strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
	// The reply shows what the server accepts if a higher level has been refused, or if every option has been sent.
	if all := &m.asks[askRunning]; !m.known && !m.toSuccessor && (m.habit.accepts > askRunning || all.running && all.timings) {
		m.habit.since, m.known = time.Now(), true
		m.servers.remember(m.server, m.habit)
	}
	switch strings.ToLower(response.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip", "x-gzip":
		m.gunzipper = newGunzipper(m.readUnpacked)
	default:
		return false
	}
	m.counter = newCounter(events)
	if events && m.ask().splices != nil {
		m.filter = &filter{ask: m.ask(), fingerprint: m.habit.fingerprint}
		response.Header.Del("Content-Length")
		response.Header.Del("Content-Encoding")
	}
	return true
}

// Pass counts the next chunk of the reply, and returns what the caller gets in its place. The result is valid until the next
// call. last says that no chunk will follow.
func (m *Meter) Pass(chunk []byte, last bool) []byte {
	if m.gunzipper != nil {
		return m.passPacked(chunk, last)
	}
	m.counter.write(chunk)
	if m.filter == nil {
		return chunk
	}
	return m.filter.write(chunk, last)
}

func (m *Meter) passPacked(chunk []byte, last bool) []byte {
	m.filtered = shrunk(m.filtered)
	m.gunzipper.write(chunk)
	if m.filter == nil {
		return chunk
	}
	return append(m.filtered, m.filter.write(nil, last)...)
}

func (m *Meter) readUnpacked(data []byte) {
	m.counter.write(data)
	if m.filter != nil {
		m.filtered = append(m.filtered, m.filter.write(data, false)...)
	}
}

// End returns the call's tokens. It must be called once the call is over, however that ended.
func (m *Meter) End() model.Tokens {
	if m.gunzipper != nil {
		m.gunzipper.stop()
	}
	if m.filter != nil && !m.toSuccessor && m.filter.fingerprint != m.habit.fingerprint {
		m.habit.fingerprint = m.filter.fingerprint
		m.servers.remember(m.server, m.habit)
	}
	if m.counter == nil {
		return model.Tokens{}
	}
	return m.counter.tokens()
}
