package controller

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// storage reads a version's claims and volumes from the cache, and returns the constraints that they put on its nodes.
func (c *controller) storage(ctx context.Context, f *kubeobject.Function) (kubeobject.Storage, error) {
	return f.Storage(
		func(name string) *corev1.PersistentVolumeClaim {
			return kubeclient.Find[corev1.PersistentVolumeClaim](ctx, c.Client, f.Namespace, name)
		},
		func(name string) *corev1.PersistentVolume {
			return kubeclient.Find[corev1.PersistentVolume](ctx, c.Client, "", name)
		},
	)
}

// readDependencies fills in what a version's next pod needs from its secrets and its service account, which are not
// cached. A missing secret or account is not an error here, as the pod's own status will report it.
func (c *controller) readDependencies(ctx context.Context, f *kubeobject.Function, deps *kubeobject.PodDependencies) (err error) {
	deps.SecretKeys = map[string]string{}
	for _, variable := range f.Server.SecretEnv {
		var secret corev1.Secret
		err = c.Live.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: variable.Secret}, &secret)
		if err == nil {
			deps.SecretKeys[secret.Name], err = kubeobject.EnvKeyOf(&secret)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	// The API server adds a service account's pull secrets only to a pod that has none.
	if len(f.PodSpec.ImagePullSecrets) > 0 {
		deps.AccountPullSecrets, err = c.accountPullSecrets(ctx, f.Namespace, cmp.Or(f.PodSpec.ServiceAccountName, f.ServiceAccount))
	}
	return client.IgnoreNotFound(err)
}

// accountPullSecrets reads the pull secrets of a service account, or of the default one for "". A missing account has none.
func (c *controller) accountPullSecrets(ctx context.Context, namespace, name string) ([]corev1.LocalObjectReference, error) {
	var account corev1.ServiceAccount
	err := c.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: cmp.Or(name, "default")}, &account)
	return account.ImagePullSecrets, client.IgnoreNotFound(err)
}

// hubToken reads a SharePod's token for Hugging Face, and says where a pod finds it. It gives nil and "" where there is none.
// The error is a refusal if the secret or its key is missing.
func (c *controller) hubToken(ctx context.Context, object *v1.SharePod) (*corev1.SecretKeySelector, string, error) {
	selector := kubeobject.HubTokenOf(object)
	if selector == nil {
		return nil, "", nil
	}
	var secret corev1.Secret
	err := c.Live.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: selector.Name}, &secret)
	if err == nil && selector.Key == "" {
		selector.Key, err = kubeobject.EnvKeyOf(&secret)
	}
	token, found := secret.Data[selector.Key]
	switch {
	case client.IgnoreNotFound(err) != nil:
		return nil, "", err
	case found:
		return selector, strings.TrimSpace(string(token)), nil
	case selector.Optional != nil && *selector.Optional:
		return nil, "", nil
	case err != nil:
		return nil, "", refusal.Invalid("the secret %s, for its token, does not exist in %s; create it", selector.Name, object.Namespace)
	}
	return nil, "", refusal.Invalid("the secret %s has no key %q, for its token; add that key", selector.Name, selector.Key)
}
