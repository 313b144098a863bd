package handlers

import (
	"context"
	"net/http"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// secretStore stores secrets. It has no method to read a value, because only replicas ever get the values.
type secretStore interface {
	ListSecrets(ctx context.Context, namespace string) ([]string, error)
	CreateSecret(ctx context.Context, ref function.SecretRef, value []byte) error
	UpdateSecret(ctx context.Context, ref function.SecretRef, value []byte) error
	DeleteSecret(ctx context.Context, ref function.SecretRef) error
}

// maxSecretBytes is Kubernetes' limit on the size of a Secret.
const maxSecretBytes = 1 << 20

func (a *api) listSecrets(w http.ResponseWriter, r *http.Request) error {
	namespace, err := a.namespace(r, "")
	if err != nil {
		return err
	}
	names, err := a.Secrets.ListSecrets(r.Context(), namespace)
	if err != nil {
		return err
	}
	secrets := make([]types.Secret, len(names))
	for i, name := range names {
		secrets[i] = types.Secret{Name: name, Namespace: namespace}
	}
	return writeJSON(w, secrets)
}

func (a *api) readSecret(r *http.Request) (ref function.SecretRef, value []byte, err error) {
	var secret types.Secret
	if err := a.readJSON(r, &secret, `{"name": "api-key", "value": "…"}`); err != nil {
		return ref, nil, err
	}
	if err := function.CheckObjectName("name", secret.Name); err != nil {
		return ref, nil, err
	}
	// For a secret from a file, faas-cli sends both RawValue and Value, and only RawValue is untrimmed.
	value = secret.RawValue
	if len(value) == 0 {
		value = []byte(secret.Value)
	}
	ref.Name = secret.Name
	ref.Namespace, err = a.namespace(r, secret.Namespace)
	return ref, value, err
}

// writeSecret returns the handler that validates a secret and passes it to store, which creates or updates it.
func (a *api) writeSecret(store func(context.Context, function.SecretRef, []byte) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ref, value, err := a.readSecret(r)
		switch {
		case err != nil:
			return err
		case len(value) == 0:
			return refusal.Invalid("value: it is empty; send the secret as value, or in base64 as rawValue")
		case len(value) > maxSecretBytes:
			return refusal.Invalid("value: it has %d bytes, more than the limit of %d; send less", len(value), maxSecretBytes)
		}
		return acceptUnless(w, store(r.Context(), ref, value))
	}
}

func (a *api) deleteSecret(w http.ResponseWriter, r *http.Request) error {
	ref, _, err := a.readSecret(r)
	if err != nil {
		return err
	}
	return acceptUnless(w, a.Secrets.DeleteSecret(r.Context(), ref))
}
