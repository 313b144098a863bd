// Package k8s is what the handlers call in a cluster: functions stored as SharePods, and the lookup of their pods. It
// reads from informer caches, so no call to a function waits for the API server. Its types are made of internal ones,
// so other programs cannot use it.
package k8s

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Namespaces lists, checks and changes the namespaces that functions can be deployed in.
type Namespaces struct {
	// Client reads from the cache, and Live from the API server.
	Client client.Client
	Live   client.Reader
	Scope  kubeobject.Scope
	// Peers is told of each write, so that the other providers see the write before the client gets its answer.
	Peers *peers.Group
}

// CheckNamespace refuses kube-system, and any namespace that is not marked for OpenFaaS.
func (n Namespaces) CheckNamespace(ctx context.Context, name string) error {
	return kubeclient.CheckNamespace(ctx, n.Client, n.Scope, name)
}

// ListNamespaces lists the namespaces that hold functions.
func (n Namespaces) ListNamespaces(ctx context.Context) ([]string, error) {
	names := []string{n.Scope.Default}
	var all corev1.NamespaceList
	if n.Scope.All {
		if err := n.Client.List(ctx, &all); err != nil {
			return nil, err
		}
	}
	for _, namespace := range all.Items {
		if namespace.Name != n.Scope.Default && n.CheckNamespace(ctx, namespace.Name) == nil {
			names = append(names, namespace.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// GetNamespace describes a namespace.
func (n Namespaces) GetNamespace(ctx context.Context, name string) (types.FunctionNamespace, error) {
	var namespace corev1.Namespace
	err := n.Live.Get(ctx, client.ObjectKey{Name: name}, &namespace)
	described := types.FunctionNamespace{Name: name, Labels: namespace.Labels, Annotations: namespace.Annotations}
	return described, toNamespaceRefusal(name, err)
}

// CreateNamespace makes a namespace.
func (n Namespaces) CreateNamespace(ctx context.Context, wanted types.FunctionNamespace) error {
	if !n.Scope.All {
		return errOneNamespace
	}
	namespace := &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: wanted.Name, Labels: wanted.Labels, Annotations: wanted.Annotations},
	}
	err := n.Client.Create(ctx, namespace)
	if err == nil {
		n.Peers.Announce(ctx, peers.Write{Namespace: wanted.Name, ResourceVersion: namespace.ResourceVersion})
	}
	return toNamespaceRefusal(wanted.Name, err)
}

// UpdateNamespace replaces a namespace's labels and annotations. Keys of Kubernetes and Helm stay unless wanted sets
// them.
func (n Namespaces) UpdateNamespace(ctx context.Context, wanted types.FunctionNamespace) error {
	if !n.Scope.All {
		return errOneNamespace
	}
	var namespace corev1.Namespace
	if err := n.Live.Get(ctx, client.ObjectKey{Name: wanted.Name}, &namespace); err != nil {
		return toNamespaceRefusal(wanted.Name, err)
	}
	patch := client.MergeFrom(namespace.DeepCopy())
	namespace.Labels = keepingSystemKeys(namespace.Labels, wanted.Labels)
	namespace.Annotations = keepingSystemKeys(namespace.Annotations, wanted.Annotations)
	return toNamespaceRefusal(wanted.Name, n.Client.Patch(ctx, &namespace, patch))
}

// keepingSystemKeys returns the wanted labels or annotations, plus the old keys that belong to Kubernetes or Helm.
func keepingSystemKeys(old, wanted map[string]string) map[string]string {
	keys := maps.Clone(wanted)
	for key, value := range old {
		if _, named := wanted[key]; !named && (strings.Contains(key, "kubernetes.io/") || strings.Contains(key, "helm.sh/")) {
			keys[key] = value
		}
	}
	return keys
}

// DeleteNamespace deletes a namespace with all that is in it.
func (n Namespaces) DeleteNamespace(ctx context.Context, name string) error {
	err := n.Client.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	if err == nil {
		n.Peers.Announce(ctx, peers.Write{Namespace: name})
	}
	return toNamespaceRefusal(name, err)
}

var errOneNamespace = refusal.New(http.StatusForbidden,
	"this provider has one namespace, and may not change it; install it with allNamespaces=true, or use kubectl")

func toNamespaceRefusal(name string, err error) error {
	return toRefusal(err, refusal.NotFound("namespace %q does not exist; create it", name), function.NamespaceExists(name))
}
