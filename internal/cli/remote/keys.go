package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

const keysPath = "/system/keys"

// CreateKey makes an API key. The result has its secret.
func (c *Client) CreateKey(ctx context.Context, spec apikey.Spec) (issued apikey.Issued, _ error) {
	reply, err := c.Do(ctx, http.MethodPost, keysPath, spec)
	if refusal.Status(err) == http.StatusNotFound || err == nil && (json.Unmarshal(reply, &issued) != nil || issued.Secret == "") {
		err = c.keepsNoKeys()
	}
	return issued, err
}

// Keys lists the API keys, by name.
func (c *Client) Keys(ctx context.Context) (list []apikey.Listed, _ error) {
	reply, err := c.Do(ctx, http.MethodGet, keysPath, nil)
	if refusal.Status(err) == http.StatusNotFound || err == nil && json.Unmarshal(reply, &list) != nil {
		err = c.keepsNoKeys()
	}
	return list, err
}

// RevokeKey revokes the API key that has a name.
func (c *Client) RevokeKey(ctx context.Context, name string) error {
	_, err := c.Do(ctx, http.MethodDelete, keysPath, apikey.Spec{Name: name})
	if refusal.Status(err) != http.StatusNotFound {
		return err
	}
	// Either the key or the route is missing.
	if _, listErr := c.Keys(ctx); listErr != nil {
		return listErr
	}
	return err
}

func (c *Client) keepsNoKeys() error {
	return fmt.Errorf("%s is not faas-slice, or is a release without API keys; behind an OpenFaaS gateway, "+
		"give --gateway the provider's own address", c.URL)
}

// AsksForKey tells whether the provider itself answers 401 to a GET with these headers and without the password. The path must be
// one that reaches no function, whose own 401 could look the same.
func (c *Client) AsksForKey(ctx context.Context, path string, header http.Header) bool {
	ctx, cancel := withTimeout(ctx, liveRequestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+path, nil)
	if err != nil {
		return false
	}
	maps.Copy(request.Header, header)
	response, err := c.HTTPClient().Do(request)
	if err != nil {
		return false // The caller's next request reports a provider that does not answer.
	}
	defer response.Body.Close()
	// A proxy in front that wants a login of its own does not set this header.
	return response.StatusCode == http.StatusUnauthorized && response.Header.Get("X-Openfaas-Internal") == "proxy"
}
