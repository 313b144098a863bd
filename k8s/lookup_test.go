package k8s_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/k8s"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// informers hands the lookup's index to the fake client.
type informers struct {
	*informertest.FakeInformers
	client client.Client
}

func (i informers) IndexField(_ context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	return fake.AddIndex(i.client, object, field, extract)
}

func namespace(name, mark string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"openfaas": mark}}}
}

func sharePod(namespace string) *v1.SharePod {
	return &v1.SharePod{
		ObjectMeta: metav1.ObjectMeta{Name: "f", Namespace: namespace, UID: types.UID("f." + namespace)},
		Spec:       v1.SharePodSpec{PodSpec: runtime.RawExtension{Raw: []byte(`{"containers": [{"name": "f", "image": "f"}]}`)}},
	}
}

func pod(owner *v1.SharePod, ip string, changes ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "pod-" + ip, Namespace: owner.Namespace, UID: types.UID(ip), Labels: map[string]string{function.LabelName: owner.Name},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, v1.GroupVersion.WithKind("SharePod"))},
		},
		Status: corev1.PodStatus{PodIP: ip, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	for _, change := range changes {
		change(p)
	}
	return p
}

func TestLookupResolvesNamesToReadyPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scheme, _ := kubeclient.NewScheme()
		home, team, system, other := sharePod("home"), sharePod("team"), sharePod("kube-system"), sharePod("other")
		cache := fake.NewClientBuilder().WithScheme(scheme).WithObjects(
			namespace("team", "1"), namespace("kube-system", "1"), namespace("other", "0"), home, team, system, other,
			pod(home, "192.0.2.1"), pod(home, "2001:db8::2"), pod(system, "192.0.2.3"), pod(other, "192.0.2.4"),
			pod(home, "192.0.2.5", func(p *corev1.Pod) { p.Status.Conditions[0].Status = corev1.ConditionFalse }),
			pod(home, "192.0.2.6", func(p *corev1.Pod) { p.Annotations = map[string]string{kubeobject.KeyDraining: "now"} }),
			pod(home, "192.0.2.7", func(p *corev1.Pod) { p.OwnerReferences[0].UID = "an earlier f" }),
		).Build()
		events := informers{&informertest.FakeInformers{Scheme: scheme}, cache}
		lookup, err := k8s.NewFunctionLookup(t.Context(), events, k8s.Namespaces{Client: cache, Scope: kubeobject.Scope{Default: "home", All: true}},
			routing.NewTable(routing.DefaultLimits()), function.DefaultLimits())
		if err != nil {
			t.Fatal(err)
		}
		// Leases that are held make the next call go to another pod.
		addresses := func(name string) string {
			var all []string
			for range 10 {
				lease, err := lookup.Lease(t.Context(), name)
				if err != nil {
					return fmt.Sprint(refusal.Status(err))
				}
				all = append(all, lease.Address)
			}
			slices.Sort(all)
			return fmt.Sprint(slices.Compact(all))
		}
		both, notFound := "[192.0.2.1:8080 [2001:db8::2]:8080]", fmt.Sprint(http.StatusNotFound)
		for name, want := range map[string]string{
			"f": both, "f.home": both, "g": notFound, "": notFound, "f.": notFound, "f.kube-system": notFound, "f.other": notFound, "f.none": notFound,
		} {
			if got := addresses(name); got != want {
				t.Errorf("%q resolves to %s", name, got)
			}
		}

		// The function of the same name in the other namespace has no pod yet, so its calls wait for one.
		resolved := make(chan string)
		go func() { resolved <- addresses("f.team") }()
		synctest.Wait()
		late := pod(team, "192.0.2.8")
		pods, _ := events.FakeInformerFor(t.Context(), late)
		if err := cache.Create(t.Context(), late); err != nil {
			t.Fatal(err)
		}
		pods.Add(late)
		if got := <-resolved; got != "[192.0.2.8:8080]" {
			t.Errorf("f.team resolves to %s", got)
		}
	})
}
