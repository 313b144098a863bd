package controller

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
)

// storage reads a version's claims from the cache.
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

// readDependencies adds what a version's next pod needs from its secrets and its service account, which are not cached.
// Where one of them is missing, the pod's own status will say so.
func (c *controller) readDependencies(ctx context.Context, f *kubeobject.Function, found *kubeobject.Found) (err error) {
	found.SecretKeys = map[string]string{}
	for _, variable := range f.Server.SecretEnv {
		var secret corev1.Secret
		if err = c.Live.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: variable.Secret}, &secret); err == nil {
			found.SecretKeys[secret.Name], err = kubeobject.KeyOf(&secret)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	// The API server adds an account's logins only to a pod that has none.
	if len(f.PodSpec.ImagePullSecrets) > 0 {
		var account corev1.ServiceAccount
		err = c.Live.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: cmp.Or(f.PodSpec.ServiceAccountName, f.ServiceAccount, "default")}, &account)
		found.AccountLogins = account.ImagePullSecrets
	}
	return client.IgnoreNotFound(err)
}
