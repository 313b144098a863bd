package handlers

import (
	"context"
	"net/http"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// weightsStore has the weights that have been fetched. In a cluster either method may take up to weights.StoreTimeout.
type weightsStore interface {
	// StoredWeights lists the models that are stored in whole or in part.
	StoredWeights(ctx context.Context) ([]weights.Stored, error)
	// PruneWeights removes the models that no version and no replica of any function has, and lists those.
	PruneWeights(ctx context.Context) ([]weights.Stored, error)
}

// answerWithWeights returns the handler that replies with the list that one method of Config.Weights gives.
func (a *api) answerWithWeights(method func(weightsStore, context.Context) ([]weights.Stored, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		// An expired read deadline would end the request's context. Only a test's response recorder fails to set a deadline.
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Time{})
		_ = control.SetWriteDeadline(time.Now().Add(weights.StoreTimeout + a.WriteTimeout))
		ctx, cancel := context.WithTimeout(r.Context(), weights.StoreTimeout)
		defer cancel()
		list, err := method(a.Weights, ctx)
		if err != nil {
			return err
		}
		return writeJSON(w, append([]weights.Stored{}, list...))
	}
}
