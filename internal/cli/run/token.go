package run

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/weights/hub"
)

// This file passes the user's token on. A token is for the hub that HF_ENDPOINT named when it was given, and must reach no other.

// isSameHub compares two values of HF_ENDPOINT.
func isSameHub(a, b string) bool {
	address := func(endpoint string) string {
		return cmp.Or(strings.TrimRight(strings.TrimSpace(endpoint), "/"), hub.HuggingFace)
	}
	return strings.EqualFold(address(a), address(b))
}

// keepHub takes over the existing function's mirror and secrets, as far as the shell names no others.
func (r *deployer) keepHub() {
	earlier := r.existing.EnvVars[function.EnvHubEndpoint]
	r.secrets = slices.Clone(r.existing.Secrets)
	switch {
	case isSameHub(earlier, r.Endpoint):
		r.Endpoint = earlier
	case r.Endpoint != "":
		r.secrets = slices.DeleteFunc(r.secrets, func(name string) bool { return name == function.HubTokenSecret })
	default:
		if r.Token != "" {
			fmt.Fprintf(r.out, "$%s is not used, as %s has a mirror; for a token of that mirror, set $%s too\n",
				function.EnvHubToken, r.ref.Name, function.EnvHubEndpoint)
		}
		r.Endpoint, r.Token = earlier, ""
	}
}

// storeToken stores the user's token as a secret. The API never shows a secret, so one that other functions use cannot be
// compared with it, and stays.
func (r *deployer) storeToken(ctx context.Context) error {
	secret := types.Secret{Name: function.HubTokenSecret, Namespace: r.Namespace, Value: r.Token}
	var otherUser string
	for _, f := range r.fleet.Functions {
		if f.Ref() == r.ref || f.Ref().Namespace != r.Namespace || !slices.Contains(f.Deployment.Secrets, secret.Name) {
			continue
		}
		otherUser = f.Ref().Name
		if !isSameHub(f.Deployment.EnvVars[function.EnvHubEndpoint], r.Endpoint) {
			return fmt.Errorf("%s uses the secret %s for another hub, and one hub would get the other's token; "+
				"unset $%s if the model needs none, or choose another --namespace", otherUser, secret.Name, function.EnvHubToken)
		}
	}
	_, err := r.provider.Do(ctx, http.MethodPost, "/system/secrets", secret)
	if refusal.Status(err) == http.StatusConflict {
		if otherUser != "" && !r.ReplaceToken {
			fmt.Fprintf(r.out, "the secret %s is used in the place of $%s, as %s has it too; --replace-token overwrites it\n",
				secret.Name, function.EnvHubToken, otherUser)
			return nil
		}
		_, err = r.provider.Do(ctx, http.MethodPut, "/system/secrets", secret)
	}
	if err != nil {
		return fmt.Errorf("storing $%s as the secret %s: %w", function.EnvHubToken, secret.Name, err)
	}
	fmt.Fprintf(r.out, "$%s is stored as the secret %s\n", function.EnvHubToken, secret.Name)
	return nil
}
