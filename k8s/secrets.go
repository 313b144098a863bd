package k8s

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Secrets that are made through the API get this label. It is the label that faas-netes uses, so the secrets that
// faas-netes made are managed here too. A Secret without the label is never listed or changed.
const managedBy, openFaaS = "app.kubernetes.io/managed-by", "openfaas"

// Secrets stores each OpenFaaS secret as a Kubernetes Secret with one key of the same name. It reads only the Secrets'
// metadata, and caches nothing.
type Secrets struct {
	Client client.Writer
	Live   client.Reader
}

// ListSecrets names a namespace's secrets, in order.
func (s Secrets) ListSecrets(ctx context.Context, namespace string) ([]string, error) {
	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	err := s.Live.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{managedBy: openFaaS})
	var names []string
	for _, secret := range list.Items {
		names = append(names, secret.Name)
	}
	slices.Sort(names)
	return names, toRefusal(err, nil, nil)
}

// CreateSecret stores a new secret.
func (s Secrets) CreateSecret(ctx context.Context, ref function.SecretRef, value []byte) error {
	return toRefusal(s.Client.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: ref.Name, Namespace: ref.Namespace, Labels: map[string]string{managedBy: openFaaS}},
		Data:       map[string][]byte{ref.Name: value},
	}), nil, ref.Exists())
}

// UpdateSecret replaces a secret's value.
func (s Secrets) UpdateSecret(ctx context.Context, ref function.SecretRef, value []byte) error {
	return s.writeIfManaged(ctx, ref, func(secret client.Object) error {
		return s.Client.Patch(ctx, secret, kubeclient.MergePatch(map[string]any{"data": map[string][]byte{ref.Name: value}}))
	})
}

// DeleteSecret removes a secret.
func (s Secrets) DeleteSecret(ctx context.Context, ref function.SecretRef) error {
	return s.writeIfManaged(ctx, ref, func(secret client.Object) error { return s.Client.Delete(ctx, secret) })
}

// writeIfManaged calls write with a Secret's metadata. A Secret that lacks the managedBy label counts as not found.
func (s Secrets) writeIfManaged(ctx context.Context, ref function.SecretRef, write func(client.Object) error) error {
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	err := s.Live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, secret)
	if err == nil && secret.Labels[managedBy] != openFaaS {
		return ref.NotFound()
	} else if err == nil {
		err = write(secret)
	}
	return toRefusal(err, ref.NotFound(), nil)
}
