package handlers

import (
	"bufio"
	"errors"
	"io"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

const (
	// bodyCopies is about how many times a /system body is in memory while it is read, parsed and stored.
	bodyCopies = 4
	// freeBody is the length of the bodies that pass however full the budget is, as those of a delete or a scale must.
	freeBody = 4 << 10
)

// withinBodyBudget charges the body of a /system request to the budget for bodies.
func (a *api) withinBodyBudget(next http.Handler) http.Handler {
	budget := a.OpenAI.Bodies
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if length := a.lengthToCharge(r); length > freeBody {
			// Any body within --max-body must fit in a budget that is otherwise unused.
			cost := min(bodyCopies*length, budget.Limit()/2)
			if err := budget.Take(cost, memory.ShareFor(length)); err != nil {
				w.Header().Set("Connection", "close")
				refusal.Write(w, err)
				return
			}
			defer budget.Release(cost)
		}
		next.ServeHTTP(w, r)
	})
}

// lengthToCharge returns the most bytes that a handler can read from a request's body. The request has shown the
// password, so a declared length is trusted. An OpenFaaS gateway declares none, so the start of such a body is read
// ahead to tell whether the body is short.
func (a *api) lengthToCharge(r *http.Request) int64 {
	if r.ContentLength >= 0 {
		return min(r.ContentLength, a.MaxBody)
	}
	ahead := bufio.NewReaderSize(r.Body, freeBody+1)
	r.Body = struct {
		io.Reader
		io.Closer
	}{ahead, r.Body}
	// The handler gets any error too, since the guard's http.MaxBytesReader repeats its first one.
	start, err := ahead.Peek(freeBody + 1)
	if errors.Is(err, io.EOF) {
		return int64(len(start))
	}
	return a.MaxBody
}
