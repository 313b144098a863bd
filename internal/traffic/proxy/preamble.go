package proxy

import (
	"bytes"

	"github.com/go-faster/jx"
)

// preambleTypes are the types of the events that Anthropic's API and the responses API send before any token. A server
// may send them as soon as it has the call, long before it has prefilled the prompt.
var preambleTypes = map[string]bool{
	"ping":                                  true,
	"message_start":                         true,
	"content_block_start":                   true,
	"response.created":                      true,
	"response.queued":                       true,
	"response.in_progress":                  true,
	"response.output_item.added":            true,
	"response.content_part.added":           true,
	"response.reasoning_part.added":         true,
	"response.reasoning_summary_part.added": true,
}

// isPreamble reports whether an event's data is known to carry no token. The data may be cut short.
func isPreamble(data []byte) (preamble bool) {
	// The fields before an error have been seen, which is enough, and data that is not JSON is no preamble.
	_ = jx.DecodeBytes(data).ObjBytes(func(d *jx.Decoder, key []byte) error {
		switch string(key) {
		case "type":
			name, err := d.StrBytes()
			preamble = preamble || preambleTypes[string(name)]
			return err
		case "choices":
			found, err := choicesHaveOutput(d)
			preamble = err == nil && !found
			return err
		}
		return d.Skip()
	})
	return preamble
}

// choicesHaveOutput reads the choices of a chat or completions chunk, and reports whether the model has produced
// anything in them, or has finished.
func choicesHaveOutput(d *jx.Decoder) (found bool, err error) {
	readValue := func(d *jx.Decoder) error {
		value, err := d.Raw()
		found = found || err != nil || !isEmpty(value)
		return err
	}
	readDelta := func(d *jx.Decoder, key []byte) error {
		if string(key) == "role" {
			return d.Skip()
		}
		return readValue(d)
	}
	err = d.Arr(func(d *jx.Decoder) error {
		return d.ObjBytes(func(d *jx.Decoder, key []byte) error {
			switch string(key) {
			case "delta":
				return d.ObjBytes(readDelta)
			case "text", "finish_reason":
				return readValue(d)
			}
			return d.Skip()
		})
	})
	return found, err
}

// isEmpty reports whether a valid JSON value is null, or a string, list or object with nothing in it.
func isEmpty(value []byte) bool {
	if value[0] == '[' || value[0] == '{' {
		return len(bytes.Trim(value[1:len(value)-1], jsonSpace)) == 0
	}
	return string(value) == `null` || string(value) == `""`
}
