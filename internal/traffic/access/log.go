package access

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/logqueue"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
)

// longestField bounds each text that a caller can choose, so that no caller can fill the log with few calls.
const longestField = 256

// Log writes a line of JSON for each call. It never makes a call wait: lines that cannot be written in time are dropped and counted.
type Log struct{ *logqueue.Queue }

// NewLog returns a log that writes to out.
func NewLog(out io.Writer) *Log {
	return &Log{logqueue.New(out, func(dropped uint64) []byte {
		return fmt.Appendf(nil, `{"time":%q,"dropped":%d}`+"\n", time.Now().UTC().Format(time.RFC3339Nano), dropped)
	})}
}

// logLine describes one call. It has no body, no query and no header but the call's ID, since any of those may hold a secret.
type logLine struct {
	// Time is when the call arrived.
	Time     time.Time `json:"time"`
	CallID   string    `json:"callId,omitempty"`
	Client   string    `json:"client"`
	Key      string    `json:"key,omitempty"`
	Method   string    `json:"method"`
	Path     string    `json:"path"`
	Model    string    `json:"model,omitempty"`
	Function string    `json:"function,omitempty"`
	Replica  string    `json:"replica,omitempty"`
	Status   int       `json:"status"`
	// Aborted says that the caller hung up, or that the reply broke off.
	Aborted      bool    `json:"aborted,omitempty"`
	QueueSeconds float64 `json:"queueSeconds"`
	// FirstByteSeconds is the time from the call's arrival to the first byte of the reply's body.
	FirstByteSeconds float64      `json:"firstByteSeconds,omitempty"`
	Seconds          float64      `json:"seconds"`
	Bytes            int64        `json:"bytes"`
	Tokens           model.Tokens `json:"tokens,omitzero"`
}

// record runs serve, and then logs the call, even if serve panics. A nil log only runs serve.
func (l *Log) record(w http.ResponseWriter, r *http.Request, trace *calltrace.Trace, serve func(http.ResponseWriter)) {
	if l == nil {
		serve(w)
		return
	}
	reply := &watchedReply{ResponseWriter: w, arrived: time.Now()}
	defer func() {
		line, _ := json.Marshal(describe(r, trace, reply)) // Nothing in a line can fail to encode.
		_, _ = l.Write(append(line, '\n'))                 // The queue counts the lines that it cannot write.
	}()
	serve(reply)
	reply.complete = true
}

func describe(r *http.Request, trace *calltrace.Trace, reply *watchedReply) logLine {
	line := logLine{
		Time: reply.arrived.UTC(), CallID: callersText(r.Header.Get("X-Call-Id")), Client: r.RemoteAddr,
		Method: callersText(r.Method), Path: callersText(r.URL.Path), Model: callersText(trace.Model), Replica: trace.Replica,
		Status: cmp.Or(reply.status, http.StatusOK), Aborted: !reply.complete, Bytes: reply.bytes, Tokens: trace.Tokens,
		QueueSeconds: seconds(trace.Queued), FirstByteSeconds: seconds(reply.firstByte), Seconds: seconds(time.Since(reply.arrived)),
	}
	if trace.Key != nil {
		line.Key = trace.Key.Name
	}
	if trace.Function.Name != "" {
		line.Function = callersText(trace.Function.String())
	}
	if reply.status == 0 && !reply.complete {
		line.Status = refusal.StatusCallerLeft
	}
	return line
}

func callersText(text string) string {
	text = apikey.Redact(text)
	return text[:min(len(text), longestField)]
}

func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }

// watchedReply notes what is written to a caller.
type watchedReply struct {
	http.ResponseWriter
	arrived   time.Time
	status    int
	firstByte time.Duration
	bytes     int64
	complete  bool
}

// Unwrap lets an http.ResponseController flush and set deadlines.
func (w *watchedReply) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watchedReply) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *watchedReply) Write(data []byte) (int, error) {
	if w.bytes == 0 && len(data) > 0 {
		w.status, w.firstByte = cmp.Or(w.status, http.StatusOK), time.Since(w.arrived)
	}
	n, err := w.ResponseWriter.Write(data)
	w.bytes += int64(n)
	return n, err
}

// Hijack notes that the call has switched protocols, as a WebSocket does.
func (w *watchedReply) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.status = http.StatusSwitchingProtocols
	}
	return conn, buffered, err
}
