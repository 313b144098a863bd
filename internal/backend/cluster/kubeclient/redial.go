package kubeclient

import (
	"errors"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// watchRedialer retries the dial of an informer's watch while the API server is unreachable. The informer itself would
// back off for up to a minute, and calls would be routed by a stale cache for that long after the server is back.
type watchRedialer struct{ http.RoundTripper }

func (t watchRedialer) RoundTrip(r *http.Request) (*http.Response, error) {
	for {
		response, err := t.RoundTripper.RoundTrip(r)
		failed, ok := errors.AsType[*net.OpError](err)
		if !ok || failed.Op != "dial" || r.URL.Query().Get("watch") != "true" {
			return response, err
		}
		if !pause.For(r.Context(), wait.Jitter(time.Second, 1)) {
			return response, err
		}
	}
}
