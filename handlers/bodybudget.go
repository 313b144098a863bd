package handlers

import (
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

// withinBodyBudget charges the body of a /system request to the budget for bodies. Such a request has shown the
// password, so its declared length is trusted.
func (a *api) withinBodyBudget(next http.Handler) http.Handler {
	const (
		// copies is about how many times a body is in memory while it is read, parsed and stored.
		copies = 4
		// free is the length of the bodies that pass however full the budget is, as those of a delete or a scale must.
		free = 4 << 10
	)
	budget := a.OpenAI.Bodies
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		length := r.ContentLength
		if length < 0 {
			length = a.MaxBody
		}
		if length > free {
			// Any body within --max-body must fit in a budget that is otherwise unused.
			cost := min(copies*length, budget.Limit()/2)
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
