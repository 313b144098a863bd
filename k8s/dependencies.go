package k8s

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// checkSecrets refuses a function that names a secret which is missing, or has no usable key for a variable. It returns
// the names of the secrets that are image pull secrets.
func (s Functions) checkSecrets(ctx context.Context, f *function.Function) (pullSecrets []string, err error) {
	for _, name := range f.Deployment.Secrets {
		var secret corev1.Secret
		if err := s.Live.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: name}, &secret); apierrors.IsNotFound(err) {
			return nil, f.MissingSecret(name)
		} else if err != nil {
			return nil, err
		}
		if _, err := kubeobject.EnvKeyOf(&secret); err != nil && f.Server.InEnv(name) {
			return nil, err
		}
		if kubeobject.IsPullSecret(&secret) {
			pullSecrets = append(pullSecrets, name)
		}
	}
	return pullSecrets, nil
}

// checkClaims refuses a function whose model or cache folder is on a claim that replicas cannot use. It reads from the
// API server and not the cache, since a claim may have been made a moment ago.
func (s Functions) checkClaims(ctx context.Context, f *function.Function) error {
	if err := f.Server.CheckFolders(false); err != nil {
		return err
	}
	for _, folder := range f.Server.Folders() {
		claim := &corev1.PersistentVolumeClaim{}
		err := s.Live.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: folder.Claim}, claim)
		if apierrors.IsNotFound(err) {
			claim = nil
		} else if err != nil {
			return err
		}
		if err := kubeobject.CheckClaim(folder, f.Namespace, claim); err != nil {
			return err
		}
	}
	return nil
}
