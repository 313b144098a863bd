package access

import (
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/ratelimit"
)

// Control stands before every route that leads to a function. Its fields must not change once it is in use.
type Control struct {
	Keys    *Keyring
	FileKey FileKey
	// RequireKey says that every call needs a key.
	RequireKey bool
	Limiter    *ratelimit.Limiter
	// Log, if set, gets a line for each call.
	Log *Log

	refusals refusalCounts
}

// NewControl returns a Control that has no keys yet.
func NewControl() *Control { return &Control{Keys: &Keyring{}, Limiter: ratelimit.New()} }

// Route says how a Control treats a group of paths.
type Route struct {
	// ModelAPI is set for /v1 and its siblings, which need a key as soon as any has been made.
	ModelAPI bool
	// IsFree, if set, tells the requests that reach no function, and so do not count against a key's limits.
	IsFree func(*http.Request) bool
	// Refuse answers a call whose body has not been read, in the format that its client expects.
	Refuse func(http.ResponseWriter, *http.Request, error)
}

// Guard returns a handler that passes on only the calls which are admitted, with their traces and without their keys.
func (c *Control) Guard(route Route, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if trace := calltrace.From(r.Context()); trace != nil && trace.Forwarded {
			next.ServeHTTP(w, r)
			return
		}
		key, err := c.identify(r, c.requiresKey(route))
		r = c.withoutKeysInTrailers(r)
		if key == nil && err == nil && !route.ModelAPI && c.Log == nil {
			next.ServeHTTP(w, r) // Nothing would read this call's trace.
			return
		}
		trace := &calltrace.Trace{Key: key}
		r = r.WithContext(calltrace.With(r.Context(), trace))
		c.Log.record(w, r, trace, func(w http.ResponseWriter) {
			if err == nil {
				err = c.serveWithinLimits(w, r, trace, route, next)
			}
			if err != nil {
				c.refuse(w, r, key, route, err)
			}
		})
	})
}

func (c *Control) requiresKey(route Route) bool {
	return c.RequireKey || route.ModelAPI && (c.FileKey.isSet() || c.Keys.EverUsed())
}

// serveWithinLimits has next serve a call, or returns the limit that its key has reached.
func (c *Control) serveWithinLimits(w http.ResponseWriter, r *http.Request, trace *calltrace.Trace, route Route, next http.Handler) error {
	if route.IsFree == nil || !route.IsFree(r) {
		if err := c.Limiter.Admit(r.Context(), trace.Key); err != nil {
			return err
		}
		// A call whose reply breaks off ends in a panic, and its tokens count too.
		defer func() { c.Limiter.End(trace.Key, trace.Tokens.Total()) }()
	}
	next.ServeHTTP(w, r)
	return nil
}

func (c *Control) refuse(w http.ResponseWriter, r *http.Request, key *apikey.Key, route Route, err error) {
	status := refusal.Status(err)
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusInternalServerError:
		panic(http.ErrAbortHandler) // The error is no refusal: the caller has hung up while its limit was being checked.
	}
	c.refusals.add(key, status)
	route.Refuse(w, r, err)
}
