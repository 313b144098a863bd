package openai

import (
	"bytes"
	"context"
	"regexp"

	"github.com/go-faster/jx"

	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// A call to the responses API may continue from an earlier response by naming its ID. Only the replica that made that
// response has stored it, so the router is told the ID of each response, and the ID that each call continues from.

const (
	responsesPath         = basePath + "/responses"
	previousResponseField = "previous_response_id"
	// idWithin is how far into a reply its ID is looked for.
	idWithin = 16 << 10
	// longestID bounds the JSON string of an ID that is copied out of a body. No ID that responseID matches is longer.
	longestID = 2 << 10
)

// responseID matches a response's own ID, in a whole reply or in the first event of a stream.
var responseID = regexp.MustCompile(`"id"\s*:\s*"(resp[_-][^"\\]{1,200})"`)

// followResponses makes a call go to the replica of the response that it continues, and has the router remember the replica of
// the call's own response.
func followResponses(ctx context.Context, body []byte, route *proxy.Route) context.Context {
	var start []byte
	route.Inspect = func(lease *routing.Lease, chunk []byte) (more bool) {
		start = append(start, chunk[:min(len(chunk), idWithin-len(start))]...)
		if match := responseID.FindSubmatch(start); match != nil {
			lease.Stored(string(match[1]))
			return false
		}
		return len(start) < idWithin
	}
	if id := previousResponse(body); id != "" {
		return routing.WithStoredState(ctx, id)
	}
	return ctx
}

// previousResponse returns the ID of the response that a body continues from, or "" if it names none.
func previousResponse(body []byte) (id string) {
	if !bytes.Contains(body, []byte(previousResponseField)) {
		return ""
	}
	// The replica tells the caller what is wrong with a body, so the error is of no use here.
	_ = jx.DecodeBytes(body).ObjBytes(func(decoder *jx.Decoder, key []byte) (err error) {
		if string(key) != previousResponseField || decoder.Next() != jx.String {
			return decoder.Skip()
		}
		raw, err := decoder.Raw()
		id = ""
		if err == nil && len(raw) <= longestID {
			id, err = jx.DecodeBytes(raw).Str()
		}
		return err
	})
	return id
}
