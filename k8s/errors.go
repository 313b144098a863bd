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

// conflictBackoff spaces out the retries of a write that conflicted with another write.
var conflictBackoff = wait.Backoff{Steps: 10, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1}

// toRefusal converts an error from the API server to the error that the provider's client gets. It returns notFound or
// exists for those two cases. Either may be nil where that case cannot happen.
func toRefusal(err, notFound, exists error) error {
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
	case strings.Contains(err.Error(), "database space exceeded"):
		// The API server passes etcd's error on as text, with no reason of its own.
		return refusal.New(http.StatusInsufficientStorage, "it is not stored, as the cluster's etcd is full; "+
			"compact and defragment etcd, disarm its NOSPACE alarm, and try again: %v", err)
	case apierrors.IsForbidden(err):
		return refusal.New(http.StatusForbidden, "the cluster refuses it: %v", err)
	}
	return refusal.Unavailable("the cluster did not answer; try again: %v", err)
}
