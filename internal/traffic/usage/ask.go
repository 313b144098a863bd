package usage

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

// level is how much a server is asked to say about a stream's tokens. A server that refuses one level is asked for the next.
type level int

const (
	// askRunning asks for the counts in every event too, so that they are known when the stream is abandoned. The options for
	// that are not part of OpenAI's API.
	askRunning level = iota
	// askFinal asks for the counts at the stream's end.
	askFinal
	askNothing
)

// ask is what is added to one request.
type ask struct {
	splices []splice
	// final, running and timings say that include_usage, continuous_usage_stats and timings_per_token have been turned on.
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
	if len(value) > len(`"true"`) {
		return false
	}
	return slices.Contains([]string{"true", "1", "1.0", "yes", "on", "t", "y"}, strings.ToLower(strings.Trim(string(value), `"`)))
}

// asksFor returns what each level adds to the body of a call for a completion. It adds nothing unless the call is for a stream.
func asksFor(body []byte) (asks [askNothing + 1]ask) {
	start := len(body) - len(bytes.TrimPrefix(body, []byte("\uFEFF")))
	request := readObject(body, start, "stream", "stream_options", "timings_per_token", "stop")
	stream, options, timings, stop := request.values[0], request.values[1], request.values[2], request.values[3]
	hasOptions := options.isSet() && body[options.start] == '{'
	if !isTrue(stream.of(body)) || !hasOptions && !isEmpty(options.of(body)) {
		return asks
	}
	var given object
	if hasOptions {
		given = readObject(body, options.start, "include_usage", "continuous_usage_stats")
	}
	final, running := given.values[0], given.values[1]

	for at := range askNothing {
		a := ask{final: !isTrue(final.of(body)), clientWantsRunning: isTrue(running.of(body))}
		a.running = at == askRunning && !a.clientWantsRunning
		// At a stop word llama-server sends timings unasked, and those could not be told from the ones that were asked for.
		a.timings = at == askRunning && !isTrue(timings.of(body)) && isEmpty(stop.of(body))

		outer, inner := request, given
		if a.final {
			a.splices = append(a.splices, inner.set("include_usage", final, "true"))
		}
		if a.running {
			a.splices = append(a.splices, inner.set("continuous_usage_stats", running, "true"))
		}
		if !hasOptions {
			var members string
			for _, s := range a.splices {
				members += s.text
			}
			a.splices = append(a.splices[:0], outer.set("stream_options", options, "{"+members+"}"))
		}
		if a.timings {
			a.splices = append(a.splices, outer.set("timings_per_token", timings, "true"))
		}
		slices.SortStableFunc(a.splices, func(x, y splice) int { return cmp.Compare(x.start, y.start) })
		asks[at] = a
	}
	return asks
}
