// Package remote is how a command talks to a running provider. It may import overview, and no back end.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/auth"

	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// Somebody is watching a live view, so that gives up sooner.
const patience, livePatience = 30 * time.Second, 10 * time.Second

// Client talks to one provider.
type Client struct {
	// URL has no slash at its end.
	URL         string
	credentials *auth.BasicAuthCredentials
}

// Connect finds the credentials for an address: in a state directory where one is named, and else in faas-cli's login.
func Connect(address, stateDir string) (*Client, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fmt.Errorf("%.80q is not an address; write --gateway or OPENFAAS_URL like http://127.0.0.1:8080", address)
	}
	var err error
	c := &Client{URL: strings.TrimRight(address, "/")}
	if stateDir == "" {
		c.credentials, err = loginFor(c.URL)
	} else if c.credentials, err = (&auth.ReadBasicAuthFromDisk{SecretMountPath: stateDir}).Read(); err != nil {
		err = fmt.Errorf("--state-dir: %w", err)
	}
	return c, err
}

// Fleet asks for all that the provider has, or where a function is named, for that and the GPUs.
func (c *Client) Fleet(ctx context.Context, function string) (overview.Fleet, error) {
	return c.fleet(ctx, url.Values{"function": {function}})
}

// Live is Fleet with what is going on, and without what only planning needs.
func (c *Client) Live(ctx context.Context, function string) (overview.Fleet, error) {
	ctx, cancel := within(ctx, livePatience)
	defer cancel()
	fleet, err := c.fleet(ctx, url.Values{"function": {function}, "live": {"1"}})
	if err == nil && function != "" && len(fleet.Functions) == 0 {
		err = fmt.Errorf("%.80q is not deployed at %s", function, c.URL)
	}
	return fleet, err
}

func (c *Client) fleet(ctx context.Context, query url.Values) (fleet overview.Fleet, err error) {
	reply, err := c.Do(ctx, http.MethodGet, "/system/fleet?"+query.Encode(), nil)
	if refusal.Status(err) == http.StatusNotFound || err == nil && (json.Unmarshal(reply, &fleet) != nil || fleet.Limits.Replicas == 0 || query.Has("live") && fleet.Live == nil) {
		err = fmt.Errorf("%s is not faas-slice; behind an OpenFaaS gateway, give --gateway the provider's own address", c.URL)
	}
	return fleet, err
}

// Do sends a value, which may be nil, to a route of /system. What the provider refuses comes back as a refusal.
func (c *Client) Do(ctx context.Context, method, path string, value any) ([]byte, error) {
	var body bytes.Buffer
	if value != nil {
		if err := json.NewEncoder(&body).Encode(value); err != nil {
			return nil, err
		}
	}
	ctx, cancel := within(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, &body)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.credentials.User, c.credentials.Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no provider answers at %s (%w); --gateway or OPENFAAS_URL names another", c.URL, innermost(err))
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		err = refusal.New(response.StatusCode, "%s refuses the password; run faas-cli login again, or give that provider's --state-dir", c.URL)
	case response.StatusCode >= http.StatusMultipleChoices:
		err = refusal.New(response.StatusCode, "%.1000s", plain.Text(string(bytes.TrimSpace(reply))))
	}
	return reply, err
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it was silent for %s", limit))
}

// innermost gives a failed request's cause, such as "connection refused", without the layers that it has passed.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
