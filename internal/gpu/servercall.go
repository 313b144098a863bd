package gpu

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// quotedBodyBytes is how much of a server's error reply goes into the function's status.
const quotedBodyBytes = 200

// newServerClient returns a client that talks only to the address that it is given: it uses no proxy and follows no
// redirect. It keeps no connection, since a server may close one just as the next call is sent.
func newServerClient() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// serverCallLimit returns how long a server with that much GPU memory may take to park or to wake. The longest limit is
// below the time after which the fleet's step gives a transfer up, so that the status can name the cause.
func serverCallLimit(memory slice.Bytes) time.Duration {
	const base, perGiB, longest = 10 * time.Second, 2 * time.Second, 4 * time.Minute
	return min(base+perGiB*time.Duration(memory/slice.GiB), longest)
}

// callServer sends a tenant's server a POST with no body, and waits for the whole reply. Any status but 2xx is an error.
func (e *Enforcer) callServer(ctx context.Context, tenant model.Tenant, call failure.PathCall) error {
	limit := serverCallLimit(tenant.Booking.Memory * slice.Bytes(len(e.gpusOf(tenant))))
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	status, body, err := e.post(ctx, "http://"+tenant.Server.Address+call.Path)
	switch {
	case err != nil && ctx.Err() != nil:
		return call.Hung(limit)
	case err != nil:
		return call.Broke(err)
	case status < http.StatusOK || status >= http.StatusMultipleChoices:
		return call.Answered(status, body)
	}
	return nil
}

// post returns the reply's status and the start of its body. It reads the body to its end, because a server may send
// its headers before it has done its work.
func (e *Enforcer) post(ctx context.Context, target string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, nil)
	if err != nil {
		return 0, "", err
	}
	response, err := e.servers.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // The caller names the path.
	}
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	start, err := io.ReadAll(io.LimitReader(response.Body, quotedBodyBytes))
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body)
	}
	return response.StatusCode, string(start), err
}
