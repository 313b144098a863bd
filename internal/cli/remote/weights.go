package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// Weights lists the weights that the provider has fetched. With prune set, it removes those that nothing uses, and lists those.
func (c *Client) Weights(ctx context.Context, prune bool) (list []weights.Stored, _ error) {
	method := http.MethodGet
	if prune {
		method = http.MethodDelete
	}
	reply, err := c.doWithin(ctx, requestTimeout+weights.StoreTimeout, method, "/system/weights", nil)
	if refusal.Status(err) == http.StatusNotFound || err == nil && json.Unmarshal(reply, &list) != nil {
		err = fmt.Errorf("%s is not faas-slice, or is a release that fetches no weights; behind an OpenFaaS gateway, "+
			"give --gateway the provider's own address", c.URL)
	}
	return list, err
}
