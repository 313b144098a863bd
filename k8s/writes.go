package k8s

import (
	"errors"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// onConflict spaces out the retries of a write that met another.
var onConflict = wait.Backoff{Steps: 10, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1}

// explain turns the API server's answer into ours. NotFound and exists may be nil where they cannot happen.
func explain(err, notFound, exists error) error {
	if _, ours := errors.AsType[*refusal.Error](err); ours || err == nil {
		return err
	}
	switch {
	case apierrors.IsNotFound(err) && notFound != nil:
		return notFound
	case apierrors.IsAlreadyExists(err) && exists != nil:
		return exists
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err),
		strings.Contains(err.Error(), "request is too large"):
		return refusal.Invalid("the cluster refuses it: %v", err)
	case apierrors.IsForbidden(err):
		return refusal.New(http.StatusForbidden, "the cluster refuses it: %v", err)
	}
	return refusal.Unavailable("the cluster did not answer; try again: %v", err)
}
