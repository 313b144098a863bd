package k8s

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// checkSecrets refuses a function whose secrets will not do, and names those that are a registry's login.
func (s Functions) checkSecrets(ctx context.Context, f *function.Function) (logins []string, err error) {
	for _, name := range f.Deployment.Secrets {
		var secret corev1.Secret
		if err := s.Live.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: name}, &secret); apierrors.IsNotFound(err) {
			return nil, f.MissingSecret(name)
		} else if err != nil {
			return nil, err
		}
		if _, err := kubeobject.KeyOf(&secret); err != nil && f.Server.InEnv(name) {
			return nil, err
		}
		if kubeobject.ForRegistry(&secret) {
			logins = append(logins, name)
		}
	}
	return logins, nil
}

// checkClaims asks the API server, since a claim may have been made a moment ago.
func (s Functions) checkClaims(ctx context.Context, f *function.Function) error {
	if err := f.Server.CheckFolders(false); err != nil {
		return err
	}
	for _, folder := range f.Server.Folders() {
		claim := &corev1.PersistentVolumeClaim{}
		if err := s.Live.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: folder.Claim}, claim); apierrors.IsNotFound(err) {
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
