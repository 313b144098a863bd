package function

import (
	"slices"

	"github.com/openfaas/faas-provider/types"
)

const (
	// EnvHubEndpoint is the variable, of a function or else of the provider, that names a mirror of Hugging Face.
	EnvHubEndpoint = "HF_ENDPOINT"
	// EnvHubToken is the variable from which Hugging Face's own clients read their token.
	EnvHubToken = "HF_TOKEN"
	// HubTokenSecret is the secret that has a function's token for Hugging Face, unless KeySecretEnv names another.
	HubTokenSecret = "hf-token"
)

// HubTokenSecretOf names the secret that has a deployment's token for Hugging Face, or gives "" where it has none.
func HubTokenSecretOf(d types.FunctionDeployment) string {
	name := HubTokenSecret
	variables, _ := splitSecretEnv(cloned(d.Annotations)[KeySecretEnv]) // Parse reports a list that cannot be read.
	for _, v := range variables {
		if v.Name == EnvHubToken {
			name = v.Secret
		}
	}
	if !slices.Contains(d.Secrets, name) {
		return ""
	}
	return name
}
