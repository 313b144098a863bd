package kubeobject

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

const (
	secretsVolume = "openfaas-secrets"
	// keySecretsInEnv is the pod annotation that lists the secrets in its variables. It is needed because TrimPod drops
	// the variables from cached pods.
	keySecretsInEnv = "faas-slice/secrets-in-env"
)

// IsPullSecret tells whether a secret contains credentials for an image registry.
func IsPullSecret(secret *corev1.Secret) bool {
	return secret.Type == corev1.SecretTypeDockerConfigJson || secret.Type == corev1.SecretTypeDockercfg
}

// EnvKeyOf picks the key of a secret whose value goes into an environment variable. That is the key named after the
// secret, which is how the provider's API stores a value, or else the secret's only key.
func EnvKeyOf(secret *corev1.Secret) (string, error) {
	keys := slices.Sorted(maps.Keys(secret.Data))
	switch {
	case slices.Contains(keys, secret.Name):
		return secret.Name, nil
	case len(keys) == 1:
		return keys[0], nil
	}
	return "", refusal.Invalid("%s: the secret %s has the keys %q; give it just one, or one named %[2]s",
		function.KeySecretEnv, secret.Name, keys)
}

// addSecrets mounts a function's secrets in its container. Pull secrets are not mounted, as only the kubelet needs
// them.
func addSecrets(spec *corev1.PodSpec, container *corev1.Container, secrets, pullSecrets []string) {
	projected := &corev1.ProjectedVolumeSource{}
	for _, name := range secrets {
		if secret := (corev1.LocalObjectReference{Name: name}); slices.Contains(pullSecrets, name) {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, secret)
		} else {
			projection := &corev1.SecretProjection{LocalObjectReference: secret}
			projected.Sources = append(projected.Sources, corev1.VolumeProjection{Secret: projection})
		}
	}
	if len(projected.Sources) > 0 {
		mount(spec, container, corev1.VolumeMount{Name: secretsVolume, MountPath: function.SecretsPath, ReadOnly: true},
			corev1.VolumeSource{Projected: projected})
	}
}

// annotateSecretsInEnv lists in an annotation the non-optional secrets that the function's container has as variables,
// including those from the SharePod's own env and envFrom.
func annotateSecretsInEnv(pod *corev1.Pod) {
	var names []string
	add := func(name string, optional *bool) {
		if (optional == nil || !*optional) && !slices.Contains(names, name) {
			names = append(names, name)
			pod.Annotations[keySecretsInEnv] = strings.Join(names, " ")
		}
	}
	for _, variable := range pod.Spec.Containers[0].Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			add(from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
		}
	}
	for _, from := range pod.Spec.Containers[0].EnvFrom {
		if from.SecretRef != nil {
			add(from.SecretRef.Name, from.SecretRef.Optional)
		}
	}
}

// SecretsInEnv names the secrets whose values are to be hidden in a pod's output.
func SecretsInEnv(pod *corev1.Pod) []string { return strings.Fields(pod.Annotations[keySecretsInEnv]) }

// secretsOf lists the mounted secrets, and then the pull secrets.
func secretsOf(spec corev1.PodSpec) []string {
	var names []string
	for _, volume := range spec.Volumes {
		if volume.Name != secretsVolume || volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				names = append(names, source.Secret.Name)
			}
		}
	}
	return append(names, pullSecretsOf(spec)...)
}

func pullSecretsOf(spec corev1.PodSpec) (names []string) {
	for _, secret := range spec.ImagePullSecrets {
		names = append(names, secret.Name)
	}
	return names
}
