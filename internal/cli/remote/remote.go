// Package remote is the HTTP client with which commands such as top, plan and profile talk to a running provider.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/auth"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/internal/weights/defaulting"
)

const (
	requestTimeout = 30 * time.Second
	// liveRequestTimeout is shorter than requestTimeout, because a person is watching a live view.
	liveRequestTimeout = 10 * time.Second
)

// Client talks to one provider.
type Client struct {
	// URL is the provider's base URL, without a trailing slash.
	URL         string
	credentials *auth.BasicAuthCredentials
	// transport is nil for the default one, which honours HTTP_PROXY.
	transport http.RoundTripper
	// TLS is nil unless it differs from Go's default. Any other client of the same provider should use it too.
	TLS *tls.Config
}

// ConnectOwn returns a client for the provider in this process. It uses no proxy, which would see the password.
func ConnectOwn(address, stateDir string) (*Client, error) {
	credentials, err := loginIn(stateDir)
	// The client is never closed, so it keeps no idle connection.
	return &Client{URL: "http://" + address, credentials: credentials, transport: &http.Transport{DisableKeepAlives: true}}, err
}

// Connect returns a client for the provider at address, without contacting it. The credentials come from stateDir if
// that is set, and otherwise from the login that faas-cli has saved. Without such a login, those for a provider on
// loopback come from the default state directory.
func Connect(address, stateDir string) (*Client, error) {
	parsed, err := ParseAddress(address)
	if err != nil {
		return nil, err
	}
	c := &Client{URL: parsed.String()}
	if stateDir != "" {
		c.credentials, err = loginIn(stateDir)
		return c, err
	}
	c.credentials, err = loginFor(c.URL)
	if errors.Is(err, errNoLogin) && IsLoopback(parsed) {
		if own, ownErr := defaultLogin(); ownErr == nil {
			c.credentials, err = own, nil
		}
	}
	return c, err
}

// ParseAddress reads a provider's address, whose scheme may be left out. It drops a trailing slash.
func ParseAddress(address string) (*url.URL, error) {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fmt.Errorf("%.80q is not an address; write --gateway or OPENFAAS_URL like http://127.0.0.1:8080",
			address)
	}
	return parsed, nil
}

// IsLoopback tells whether an address names this machine's loopback interface. It looks no name up.
func IsLoopback(address *url.URL) bool {
	ip, _ := netip.ParseAddr(address.Hostname()) // A name gives the zero value, which is not loopback.
	return ip.IsLoopback() || strings.EqualFold(address.Hostname(), "localhost")
}

// Fleet fetches the provider's GPUs, functions and replicas. If function is not empty, other functions are left out.
func (c *Client) Fleet(ctx context.Context, function string) (overview.Fleet, error) {
	return c.fleet(ctx, url.Values{"function": {function}})
}

// Live is like Fleet, but adds recent traffic and GPU use, and leaves out the fields that only planning needs.
func (c *Client) Live(ctx context.Context, function string) (overview.Fleet, error) {
	ctx, cancel := withTimeout(ctx, liveRequestTimeout)
	defer cancel()
	fleet, err := c.fleet(ctx, url.Values{"function": {function}, "live": {"1"}})
	if err == nil && function != "" && len(fleet.Functions) == 0 {
		err = fmt.Errorf("%.80q is not deployed at %s", function, c.URL)
	}
	return fleet, err
}

func (c *Client) fleet(ctx context.Context, query url.Values) (fleet overview.Fleet, err error) {
	reply, err := c.Do(ctx, http.MethodGet, "/system/fleet?"+query.Encode(), nil)
	isOtherServer := refusal.Status(err) == http.StatusNotFound
	if err == nil {
		decodeErr := json.Unmarshal(reply, &fleet)
		isOtherServer = decodeErr != nil || fleet.Limits.Replicas == 0 || query.Has("live") && fleet.Live == nil
	}
	if isOtherServer {
		err = fmt.Errorf("%s is not faas-slice; behind an OpenFaaS gateway, give --gateway the provider's own address",
			c.URL)
	}
	return fleet, err
}

// Do sends an authenticated request, with value as its JSON body unless value is nil, and returns the reply's body. An
// error status from the provider is returned as a *refusal.Error.
func (c *Client) Do(ctx context.Context, method, path string, value any) ([]byte, error) {
	return c.doWithin(ctx, requestTimeout, method, path, value)
}

// Deploy is Do for a request whose body is a deployment, for which the provider may have to ask a hub.
func (c *Client) Deploy(ctx context.Context, method, path string, d types.FunctionDeployment) ([]byte, error) {
	return c.doWithin(ctx, requestTimeout+defaulting.Timeout, method, path, d)
}

func (c *Client) doWithin(ctx context.Context, limit time.Duration, method, path string, value any) ([]byte, error) {
	var body bytes.Buffer
	if value != nil {
		if err := json.NewEncoder(&body).Encode(value); err != nil {
			return nil, err
		}
	}
	ctx, cancel := withTimeout(ctx, limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, &body)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.credentials.User, c.credentials.Password)
	response, err := c.HTTPClient().Do(request)
	if errors.Is(ctx.Err(), context.Canceled) && err != nil {
		return nil, errors.New("interrupted")
	} else if err != nil {
		return nil, c.explainNoAnswer(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		err = refusal.New(response.StatusCode,
			"%s refuses the password; run faas-cli login again, or give that provider's --state-dir", c.URL)
	case response.StatusCode >= http.StatusMultipleChoices:
		err = refusal.New(response.StatusCode, "%.1000s", plain.Text(string(bytes.TrimSpace(reply))))
	}
	return reply, err
}

func withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it was silent for %s", limit))
}

// rootCause returns the innermost error that err wraps, such as "connection refused".
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
