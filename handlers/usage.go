package handlers

import (
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
)

// serveMetered forwards a call whose route has a meter, and books its tokens however the call ends. trace may be nil.
func (a *api) serveMetered(w http.ResponseWriter, r *http.Request, ref function.Ref, trace *calltrace.Trace, route proxy.Route) {
	meter, key := route.Meter, calltrace.KeyOf(r.Context())
	streams, isModelServer := a.OpenAI.Models.Table.ModelServer(ref)
	wantsBody := isModelServer && meter.ForModelServer(r.Header, streams)
	// A call to /function has not been read yet. It is read only for a key, which could otherwise go round its limit.
	if wantsBody && route.Body == nil && key != nil {
		// The server looks at the original request's body once the handler has returned, so only a copy may get another.
		r = r.WithContext(r.Context())
		buffer, whole, err := a.OpenAI.ReadIfSmall(w, r, a.CallerTimeout)
		defer buffer.Release()
		if err != nil {
			openai.RefuseUnread(w, r, err)
			return
		}
		if whole {
			route.Body = buffer
		}
	}
	if wantsBody && route.Body != nil {
		meter.ReadRequest(r.Header, route.Body.Bytes)
	}
	defer func() {
		tokens := meter.End()
		if trace != nil {
			trace.Tokens = tokens
		}
		// At an upgrade in place, the old provider charges the key, and its successor has the metrics that are scraped.
		if meter.WentToSuccessor() {
			return
		}
		account := usage.Account{Function: ref}
		if key != nil {
			account.Key = key.Name
		}
		a.Tokens.Add(account, tokens)
	}()
	a.proxy.Serve(w, r, route)
}
