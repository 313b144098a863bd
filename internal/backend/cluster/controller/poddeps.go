package controller

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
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
		var account corev1.ServiceAccount
		name := cmp.Or(f.PodSpec.ServiceAccountName, f.ServiceAccount, "default")
		err = c.Live.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: name}, &account)
		deps.AccountPullSecrets = account.ImagePullSecrets
	}
	return client.IgnoreNotFound(err)
}
