package simulate

import (
	"context"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Functions returns a set of simulated functions, which are SharePods. The set's label is all it takes for the provider
// to put their pods on simulated nodes, and to route no calls to them.
func Functions(o Options, namespace string) (*Set, error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 || namespace == function.SystemNamespace {
		return nil, fmt.Errorf("--namespace: %q cannot hold functions; name one of the provider's, such as %s",
			namespace, function.DefaultNamespace)
	}
	if err := function.CheckName("the set's name", o.Name); err != nil {
		return nil, err
	}
	return newSet(o, functions{}, namespace, "function.yaml")
}

// functions is the kind of a set of SharePods.
type functions struct{}

func (functions) noun() string { return "function" }

func (functions) groupVersionKind() schema.GroupVersionKind {
	return v1.GroupVersion.WithKind("SharePod")
}

func (functions) decode(data []byte) (client.Object, error) {
	// SharePod's own decoding accepts unknown fields, so the data is first decoded into a type that declares the whole
	// spec.
	var strict struct {
		v1.SharePod
		Spec struct {
			PodSpec  corev1.PodSpec        `json:"podSpec"`
			Replicas uint32                `json:"replicas"`
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	object := &v1.SharePod{}
	for _, into := range []any{&strict, object} {
		if err := decodeStrictly(data, into); err != nil {
			return nil, err
		}
	}
	object.Status = v1.SharePodStatus{}
	limits := function.DefaultLimits()
	limits.Replicas = math.MaxInt32 // Only the provider knows its --max-replicas.
	_, err := kubeobject.Parse(object, limits)
	return object, err
}

// dryRun also submits a pod with the SharePod's podSpec, since the API server does not validate that field of a
// SharePod.
func (functions) dryRun(ctx context.Context, c client.Client, object client.Object) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: object.GetName(), Namespace: object.GetNamespace()}}
	if err := decodeStrictly(object.(*v1.SharePod).Spec.PodSpec.Raw, &pod.Spec); err != nil {
		return err
	}
	if err := c.Create(ctx, object, client.DryRunAll); apierrors.IsNotFound(err) {
		return fmt.Errorf("%w; give one of the provider's with --namespace", err)
	} else if err != nil {
		return err
	}
	// Only a validation error counts. Any other refusal may be due to this user's permissions, and the real pods are
	// created by the provider.
	if err := c.Create(ctx, pod, client.DryRunAll); apierrors.IsInvalid(err) {
		return err
	}
	return nil
}

func (functions) create(ctx context.Context, c client.Client, object client.Object) error {
	return c.Create(ctx, object)
}

func (functions) missingPrerequisite(ctx context.Context, c client.Client, _ string) string {
	var found corev1.NodeList
	err := c.List(ctx, &found, client.HasLabels{kubeobject.LabelSimulated}, client.Limit(1))
	// The result is only a warning, so a failed list leaves it out.
	if err == nil && len(found.Items) == 0 {
		return `there is no simulated node, so these functions will wait; add some with "faas-slice simulate nodes"`
	}
	return ""
}
