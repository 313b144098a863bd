package kubeclient

import (
	"errors"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// redialer keeps an informer's watch dialling while the API server is away. The informer itself would back off
// for up to a minute, and route by an old picture for that long after the server is back.
type redialer struct{ http.RoundTripper }

func (t redialer) RoundTrip(r *http.Request) (*http.Response, error) {
	for {
		response, err := t.RoundTripper.RoundTrip(r)
		failed, ok := errors.AsType[*net.OpError](err)
		if !ok || failed.Op != "dial" || r.URL.Query().Get("watch") != "true" || !pause.For(r.Context(), wait.Jitter(time.Second, 1)) {
			return response, err
		}
	}
}
