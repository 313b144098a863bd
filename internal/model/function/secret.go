package function

import (
	"net/http"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// SecretsPath is the directory in which a container finds its secrets, each in a file named after the secret.
const SecretsPath = "/var/openfaas/secrets"

// SecretRef names a secret.
type SecretRef struct{ Name, Namespace string }

// NotFound is the refusal for changing a secret that is not there.
func (s SecretRef) NotFound() error {
	return refusal.NotFound("secret %q does not exist in namespace %q", s.Name, s.Namespace)
}

// Exists is the refusal for creating a secret a second time.
func (s SecretRef) Exists() error {
	return refusal.New(http.StatusConflict, "secret %q already exists in namespace %q; update it with PUT",
		s.Name, s.Namespace)
}

// MissingSecret is the refusal for a function that lists a secret which is not there.
func (f *Function) MissingSecret(name string) error {
	field := "secrets"
	if f.Server.InEnv(name) {
		field += " and " + KeySecretEnv
	}
	return SecretRef{Name: name, Namespace: f.Namespace}.Missing(field)
}

// Missing is the refusal for a deployment whose field names this secret, which is not there.
func (s SecretRef) Missing(field string) error {
	return refusal.Invalid("%s: %q does not exist in namespace %q; create it first, with faas-cli secret create",
		field, s.Name, s.Namespace)
}

// CheckObjectName refuses a name that is not a DNS subdomain, which Kubernetes requires of secrets, claims and service
// accounts.
func CheckObjectName(field, name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return refusal.Invalid("%s: %.80q is not a valid name; "+
			"use at most %d lower-case letters, digits, dashes and dots, with a letter or digit at each end",
			field, name, validation.DNS1123SubdomainMaxLength)
	}
	return nil
}

func checkSecrets(names []string) error {
	for _, name := range names {
		if err := CheckObjectName("secrets", name); err != nil {
			return err
		}
	}
	return nil
}
