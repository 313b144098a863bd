package usage

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/faas-slice/faas-slice/internal/model/engine"
)

// level is how much a server is asked to say about a stream's tokens. A server that refuses one level is asked for a later one.
type level int

const (
	// askRunning asks for the counts in every event too, so that they are known when the stream is abandoned. It is the same
	// as askFinal unless the server is known to have an option for that.
	askRunning level = iota
	// askFinal asks for the counts at the stream's end.
	askFinal
	askNothing
)

// ask is what is added to one request.
type ask struct {
	splices []splice
	// final says that the stream ends with the counts only because include_usage has been turned on. running and timings say
	// that continuous_usage_stats and timings_per_token have been turned on.
	final, running, timings bool
	// clientWantsRunning says that the client has turned on continuous_usage_stats itself.
	clientWantsRunning bool
}

// growth is how many bytes longer the request's body becomes.
func (a *ask) growth() (bytes int64) {
	for _, s := range a.splices {
		bytes += int64(len(s.text) - (s.end - s.start))
	}
	return bytes
}

// object has the values of some keys of a JSON object. Of two members with one key the last counts, as in the servers' parsers.
type object struct {
	values [4]span
	// end is where a member can be added, and hasMembers says that it needs a comma there.
	end        int
	hasMembers bool
}

func readObject(text []byte, start int, keys ...string) object {
	o := object{end: start + 1}
	for m := range membersOf(text, start) {
		o.end, o.hasMembers = m.end, true
		for i, key := range keys {
			if string(m.key) == key {
				o.values[i] = m.span
			}
		}
	}
	return o
}

// set returns the splice that gives a key a value. old is the key's present value, if it has one.
func (o *object) set(key string, old span, value string) splice {
	if old.isSet() {
		return splice{old, value}
	}
	comma := ""
	if o.hasMembers {
		comma = ","
	}
	o.hasMembers = true
	return insertAt(o.end, comma+`"`+key+`":`+value)
}

// isTrue reports whether a value is one that Python's servers take for true.
func isTrue(value []byte) bool {
	const longestSpelling = 64
	if len(value) > longestSpelling {
		return false
	}
	parsed := gjson.ParseBytes(value)
	return parsed.Type == gjson.True || parsed.Num == 1 ||
		slices.Contains([]string{"true", "1", "yes", "on", "t", "y"}, strings.ToLower(parsed.Str))
}

// option is one of the options that ask for usage, as the client has sent it.
type option struct {
	span
	on bool
}

// streamRequest says where the options for usage belong in the body of a call for a stream.
type streamRequest struct {
	// top is the body's own object. options is stream_options, which is at optionsAt, and may be missing or null.
	top, options object
	optionsAt    span
	hasOptions   bool

	final, running, timings option
	hasStop                 bool
}

// readStreamRequest reads the body of a call for a completion. It returns nil unless the call is for a stream.
func readStreamRequest(body []byte) *streamRequest {
	start := len(body) - len(bytes.TrimPrefix(body, []byte("\uFEFF")))
	top := readObject(body, start, "stream", "stream_options", string(engine.TimingsPerToken), "stop")
	stream, options, timings, stop := top.values[0], top.values[1], top.values[2], top.values[3]
	hasOptions := options.isSet() && body[options.start] == '{'
	if !isTrue(stream.of(body)) || !hasOptions && !isEmpty(options.of(body)) {
		return nil
	}
	optionAt := func(at span) option { return option{at, isTrue(at.of(body))} }
	r := &streamRequest{
		top: top, optionsAt: options, hasOptions: hasOptions, timings: optionAt(timings), hasStop: !isEmpty(stop.of(body)),
	}
	if hasOptions {
		r.options = readObject(body, options.start, "include_usage", string(engine.ContinuousUsageStats))
		r.final, r.running = optionAt(r.options.values[0]), optionAt(r.options.values[1])
	}
	return r
}

// ask returns what a level adds to the request for such a server. It adds nothing to a nil request.
func (r *streamRequest) ask(at level, server engine.StreamUsage) ask {
	if r == nil || at == askNothing {
		return ask{}
	}
	if at != askRunning {
		server.Running = ""
	}
	a := ask{
		final:   !r.final.on && !server.Unasked,
		running: server.Running == engine.ContinuousUsageStats && !r.running.on,
		// At a stop word llama-server sends timings unasked, and those could not be told from the ones that were asked for.
		timings:            server.Running == engine.TimingsPerToken && !r.timings.on && !r.hasStop,
		clientWantsRunning: r.running.on,
	}
	top, options := r.top, r.options
	// A server that sends usage unasked is asked all the same, since an older version's replica may lack the flag.
	if !r.final.on {
		a.splices = append(a.splices, options.set("include_usage", r.final.span, "true"))
	}
	if a.running {
		a.splices = append(a.splices, options.set(string(server.Running), r.running.span, "true"))
	}
	if !r.hasOptions {
		var members string
		for _, s := range a.splices {
			members += s.text
		}
		a.splices = append(a.splices[:0], top.set("stream_options", r.optionsAt, "{"+members+"}"))
	}
	if a.timings {
		a.splices = append(a.splices, top.set(string(server.Running), r.timings.span, "true"))
	}
	slices.SortStableFunc(a.splices, func(x, y splice) int { return cmp.Compare(x.start, y.start) })
	return a
}
