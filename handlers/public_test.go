package handlers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// failingBackend answers every lease and every wake with an error.
type failingBackend struct {
	functionStore
	lease, wake error
}

func (b failingBackend) Wake(context.Context, function.Ref) error { return b.wake }

func (b failingBackend) LeaseFor(context.Context, string, string) (*routing.Lease, error) {
	return nil, b.lease
}

func TestOnlyAPublicRefusalReachesACaller(t *testing.T) {
	const private = "/var/lib/private"
	ref := function.Ref{Name: "f", Namespace: function.DefaultNamespace}
	atZero := routing.AtZeroError{Ref: ref}
	for _, test := range []struct {
		backend failingBackend
		status  int
		words   string
	}{
		{failingBackend{lease: errors.New(private)}, 503, "faas-cli describe f"},
		{failingBackend{lease: refusal.Invalid(private)}, 503, "faas-cli describe f"},
		{failingBackend{lease: fmt.Errorf("%s: %w", private, ref.NotFound())}, 404, "is not deployed"},
		{failingBackend{lease: atZero, wake: refusal.New(http.StatusForbidden, private)}, 503, "cannot be woken"},
		{failingBackend{lease: atZero, wake: ref.NotFound()}, 404, "is not deployed"},
		{failingBackend{lease: atZero}, 503, "scale it up"},
	} {
		a := &api{Config: Config{Functions: test.backend, Lookup: test.backend, DefaultNamespace: ref.Namespace}}
		_, err := a.leaseForCaller(t.Context(), "f", "/")
		if refusal.Status(err) != test.status || strings.Contains(err.Error(), private) || !strings.Contains(err.Error(), test.words) {
			t.Errorf("%+v gave %d, %v", test.backend, refusal.Status(err), err)
		}
	}
}
