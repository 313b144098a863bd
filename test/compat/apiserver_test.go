package compat_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/controller"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// apiServer is an API server in memory, with informers that watch it. It has no scheduler and no kubelets.
type apiServer struct {
	// live reads and writes whole objects.
	live client.WithWatch
	// cached stands for the controller's client. It trims pods as the real cache does, and records writes of pods.
	cached    client.Client
	informers cache.Informers
	// running has the goroutines that the end of the test waits for.
	running sync.WaitGroup

	mu     sync.Mutex // guards writes
	writes []string
}

func newAPIServer(t *testing.T, objects []*unstructured.Unstructured) *apiServer {
	scheme, err := kubeclient.NewScheme()
	harness.Must(t, err)
	// The default tracker also works out managed fields, which is slow.
	tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
	builder := fake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(tracker).
		WithStatusSubresource(&v1.SharePod{}, &v1.GPUNode{}, &v1.FunctionProfile{}, &v1.FunctionGroup{}).
		WithIndex(&corev1.Event{}, "involvedObject.uid", func(client.Object) []string { return nil }).
		WithInterceptorFuncs(interceptor.Funcs{Create: createWithIdentity})
	for _, object := range objects {
		builder.WithObjects(object.DeepCopy())
	}
	s := &apiServer{live: builder.Build()}
	t.Cleanup(s.running.Wait)
	s.cached = s.newCachedClient()

	informers := map[schema.GroupVersionKind]toolscache.SharedIndexInformer{}
	for _, example := range controller.Kinds(kubeobject.Scope{All: true}) {
		kind, err := s.live.GroupVersionKindFor(example)
		harness.Must(t, err)
		emptyList, err := scheme.New(kind.GroupVersion().WithKind(kind.Kind + "List"))
		harness.Must(t, err)
		informer := toolscache.NewSharedIndexInformer(listWatcher{s.live, emptyList}, example, 0, toolscache.Indexers{})
		s.running.Go(func() { informer.RunWithContext(t.Context()) })
		toolscache.WaitForCacheSync(t.Context().Done(), informer.HasSynced)
		informers[kind] = informer
	}
	s.informers = &informertest.FakeInformers{Scheme: scheme, InformersByGVK: informers}
	return s
}

// createWithIdentity sets the fields that a real API server sets on a new object, and the fake one does not.
func createWithIdentity(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
	object.SetUID(types.UID(uuid.NewString()))
	object.SetCreationTimestamp(metav1.Now())
	return c.Create(ctx, object, options...)
}

func (s *apiServer) newCachedClient() client.Client {
	return interceptor.NewClient(s.live, interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			err := c.List(ctx, list, options...)
			if pods, ok := list.(*corev1.PodList); ok {
				for i := range pods.Items {
					kubeobject.TrimPod(&pods.Items[i])
				}
			}
			return err
		},
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
			if !slices.Contains(options, client.CreateOption(client.DryRunAll)) {
				s.recordWrite("create", object)
			}
			return c.Create(ctx, object, options...)
		},
		Update: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.UpdateOption) error {
			s.recordWrite("update", object)
			return c.Update(ctx, object, options...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, p client.Patch, o ...client.PatchOption) error {
			s.recordWrite("patch", object)
			return c.Patch(ctx, object, p, o...)
		},
		Delete: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.DeleteOption) error {
			s.recordWrite("delete", object)
			return c.Delete(ctx, object, options...)
		},
	})
}

func (s *apiServer) recordWrite(verb string, object client.Object) {
	if _, isPod := object.(*corev1.Pod); !isPod {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes = append(s.writes, fmt.Sprint(verb, " ", client.ObjectKeyFromObject(object)))
}

// podWrites lists the controller's writes of pods so far, each as "verb namespace/name".
// A drain, a new booking and a change of parking state are all patches.
func (s *apiServer) podWrites() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

// listWatcher feeds an informer with one kind of object.
type listWatcher struct {
	client    client.WithWatch
	emptyList runtime.Object
}

func (l listWatcher) List(metav1.ListOptions) (runtime.Object, error) {
	list := l.emptyList.DeepCopyObject().(client.ObjectList)
	return list, l.client.List(context.Background(), list)
}

func (l listWatcher) Watch(metav1.ListOptions) (watch.Interface, error) {
	return l.client.Watch(context.Background(), l.emptyList.DeepCopyObject().(client.ObjectList))
}

// IsWatchListSemanticsUnSupported makes the informer list first, as the fake's watch sends no initial objects.
func (listWatcher) IsWatchListSemanticsUnSupported() bool { return true }
