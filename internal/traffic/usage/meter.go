// Package usage counts the tokens of calls to models, from what the servers say in their replies. Where a client has not asked
// for the usage of a stream, the package asks, and takes the answer out again before the client gets the stream.
package usage

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/sys/checksums"
)

// Meter counts the tokens of one call. The proxy shows it each attempt and the reply. A call that is not counted has a nil
// Meter, on which Attempt, Growth, Edit, Refused and Reply do nothing.
type Meter struct {
	servers *Servers
	server  server
	// toSuccessor says that the server is the provider's successor, behind which are all of its functions.
	toSuccessor bool
	// declared is what the function's settings say of its server, and habit what the replica's replies have shown.
	declared engine.StreamUsage
	habit    habit
	// request is nil unless the call is known to be for a stream of a model server.
	request *streamRequest
	// ask is what this attempt adds to the request.
	ask ask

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
	return &Meter{servers: s, server: server{api: called}}
}

// ForModelServer says that the call goes to a model server, and so may be changed in order to be counted. Any other function's
// call is left as it is. The result says that ReadRequest needs the body, since the call may be for a stream.
func (m *Meter) ForModelServer(header http.Header, streams engine.StreamUsage) (wantsBody bool) {
	m.declared = streams
	if m.server.api != unknownAPI {
		acceptOnlyGzip(header)
	}
	return m.server.api == chatAPI || m.server.api == completionsAPI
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

// ReadRequest finds out how to ask for the usage of a call that has this body. It keeps no part of the body.
func (m *Meter) ReadRequest(header http.Header, body []byte) {
	m.request = readStreamRequest(body)
	if m.request == nil {
		return
	}
	// The headers change before the first attempt, whose upload may still be reading them when the next is prepared.
	checksums.Drop(header)
	if header["Accept-Encoding"] != nil {
		header["Accept-Encoding"] = []string{"identity"}
	}
}

// Attempt says which replica the call is about to be sent to. isSuccessor says that it is no replica, but the provider that has
// taken this one's place in an upgrade.
func (m *Meter) Attempt(replica string, isSuccessor bool) {
	if m == nil || m.server.replica == replica {
		return
	}
	m.server.replica, m.toSuccessor = replica, isSuccessor
	if m.request != nil {
		m.habit = m.servers.recall(m.server)
		if m.habit.accepts == askRunning && m.habit.tried != m.runningOption() {
			m.habit.since = time.Time{}
		}
		m.prepareAsk()
	}
}

func (m *Meter) runningOption() engine.RunningUsage {
	return cmp.Or(m.habit.running, m.declared.Running)
}

// prepareAsk works out what the next attempt adds to the body.
func (m *Meter) prepareAsk() {
	m.ask = m.request.ask(m.habit.accepts, engine.StreamUsage{Running: m.runningOption(), Unasked: m.declared.Unasked})
}

// WentToSuccessor reports whether another provider has counted the call too.
func (m *Meter) WentToSuccessor() bool { return m.toSuccessor }

// Growth is how many bytes Edit adds to the body in this attempt.
func (m *Meter) Growth() int64 {
	if m == nil {
		return 0
	}
	return m.ask.growth()
}

// Edit returns the body that the replica gets in this attempt.
func (m *Meter) Edit(body io.Reader) io.Reader {
	if m == nil || m.ask.splices == nil {
		return body
	}
	return &splicedReader{source: body, splices: m.ask.splices}
}

// Refused reports whether a reply's status may mean that the server does not take what was added to the body. The call should
// then be sent again, and will ask for less. Once a replica has accepted the options, its refusals are for the caller.
func (m *Meter) Refused(status int) bool {
	if m == nil || m.ask.splices == nil || !m.habit.since.IsZero() ||
		status != http.StatusBadRequest && status != http.StatusUnprocessableEntity {
		return false
	}
	m.habit.accepts = askNothing
	if m.ask.running || m.ask.timings {
		m.habit.accepts = askFinal
	}
	m.prepareAsk()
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
	if m.habit.since.IsZero() && (m.ask.splices != nil || m.habit.accepts != askRunning) {
		m.learn(func(h *habit) { h.accepts, h.tried, h.since = m.habit.accepts, m.runningOption(), time.Now() })
	}
	if response.Header.Get("Server") == "llama.cpp" {
		m.learnRunning(engine.TimingsPerToken)
	}
	switch strings.ToLower(response.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip", "x-gzip":
		m.gunzipper = newGunzipper(m.readUnpacked)
	default:
		return false
	}
	m.counter = newCounter(events)
	if events && m.ask.splices != nil {
		m.filter = &filter{ask: &m.ask, fingerprint: m.habit.fingerprint}
		response.Header.Del("Content-Length")
		response.Header.Del("Content-Encoding")
	}
	return true
}

// learn remembers something of the replica for its later streams.
func (m *Meter) learn(change func(*habit)) {
	if m.request != nil && !m.toSuccessor {
		m.servers.update(m.server, change)
	}
}

func (m *Meter) learnRunning(option engine.RunningUsage) {
	if option != m.runningOption() {
		m.learn(func(h *habit) { h.running = option })
	}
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
	if m.counter == nil {
		return model.Tokens{}
	}
	if f := m.filter; f != nil && f.fingerprint != m.habit.fingerprint && len(f.fingerprint) <= maxFingerprint {
		m.learn(func(h *habit) { h.fingerprint = f.fingerprint })
	}
	if m.counter.couldSendRunning && !m.declared.Unasked {
		m.learnRunning(engine.ContinuousUsageStats)
	}
	return m.counter.tokens()
}
