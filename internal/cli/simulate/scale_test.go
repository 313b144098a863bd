package simulate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// server adds to the fake client what an API server does and simulate relies on. It fails once its writes are spent.
type server struct {
	client.Client
	writesLeft atomic.Int64
}

const plenty = 1 << 20

func newServer(t *testing.T, objects ...client.Object) *server {
	scheme, err := kubeclient.NewScheme()
	must(t, err)
	s := &server{Client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).WithStatusSubresource(&v1.GPUNode{}).Build()}
	s.writesLeft.Store(plenty)
	return s
}

func (s *server) write(do func() error) error {
	if s.writesLeft.Add(-1) < 0 {
		return errors.New("the server is gone")
	}
	return do()
}

func (s *server) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	if len(options) > 0 {
		return s.Client.Create(ctx, object, options...)
	}
	if gpuNode, ok := object.(*v1.GPUNode); ok {
		gpuNode.Status = v1.GPUNodeStatus{}
	}
	object.SetUID(uuid.NewUUID())
	return s.write(func() error { return s.Client.Create(ctx, object) })
}

func (s *server) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	if p := (&client.DeleteOptions{}).ApplyOptions(options).Preconditions; p == nil || p.UID == nil || *p.UID == "" {
		return errors.New("a delete names no UID")
	}
	return s.write(func() error { return s.Client.Delete(ctx, object, options...) })
}

type statusWriter struct {
	client.SubResourceWriter
	server *server
}

func (s *server) Status() client.SubResourceWriter { return statusWriter{s.Client.Status(), s} }

func (w statusWriter) Patch(ctx context.Context, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
	return w.server.write(func() error { return w.SubResourceWriter.Patch(ctx, object, patch) })
}

func (s *server) scale(t *testing.T, o Options, gpus string) (string, error) {
	set, err := Nodes(o, gpus)
	must(t, err)
	var out strings.Builder
	err = set.Scale(t.Context(), s, Progress{Out: &out})
	return out.String(), err
}

// wantFleet compares each node, with the count of GPUs in the GPUNode that it owns, and then the other GPUNodes.
func (s *server) wantFleet(t *testing.T, want string) {
	t.Helper()
	var (
		nodes    corev1.NodeList
		gpuNodes v1.GPUNodeList
		got      []string
	)
	must(t, errors.Join(s.List(t.Context(), &nodes), s.List(t.Context(), &gpuNodes)))
	for _, node := range nodes.Items {
		gpuNodes.Items = slices.DeleteFunc(gpuNodes.Items, func(g v1.GPUNode) bool {
			owned := len(g.OwnerReferences) == 1 && g.OwnerReferences[0].UID == node.UID
			if owned {
				node.Name += fmt.Sprint(":", len(g.Status.GPUs))
			}
			return owned
		})
		got = append(got, node.Name)
	}
	for _, g := range gpuNodes.Items {
		got = append(got, "gpunode/"+g.Name)
	}
	if strings.Join(got, " ") != want {
		t.Errorf("the fleet is %s; want %s", got, want)
	}
}

func TestStrangersAreSkippedAndOutliveTheSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t,
			&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "s-00"}}, &v1.GPUNode{ObjectMeta: metav1.ObjectMeta{Name: "s-02"}},
			&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "s-03", Labels: map[string]string{kubeobject.LabelSimulated: "other"}}})
		out, err := s.scale(t, options(t, 2, ""), "2x16Gi")
		must(t, err)
		wantAll(t, out, "skipping 3 name(s)", "creating: 2 of 2\n", "kwok does not seem to be playing")
		s.wantFleet(t, "s-00 s-01:2 s-03 s-04:2 gpunode/s-02")

		s.writesLeft.Store(0)
		_, err = s.scale(t, options(t, 2, ""), "2x16Gi")
		must(t, err)

		s.writesLeft.Store(plenty)
		_, err = s.scale(t, options(t, 0, ""), "2x16Gi")
		must(t, err)
		s.wantFleet(t, "s-00 s-03 gpunode/s-02")
	})
}

func TestRunThatIsCutAtAnyWriteIsFinishedByTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, test := range []struct {
			from, to, writes int
			want             string
		}{{0, 3, 9, "s-00:2 s-01:2 s-02:2"}, {3, 1, 4, "s-00:2"}} {
			for cut := range test.writes {
				s := newServer(t)
				_, err := s.scale(t, options(t, test.from, ""), "2x16Gi")
				must(t, err)
				s.writesLeft.Store(int64(cut))
				_, err = s.scale(t, options(t, test.to, ""), "2x16Gi")
				wantAll(t, fmt.Sprint(err), "the server is gone", "the same command carries on")
				s.writesLeft.Store(plenty)
				_, err = s.scale(t, options(t, test.to, ""), "2x16Gi")
				must(t, err)
				s.wantFleet(t, test.want)
			}
		}
	})
}

func TestNodeIsMendedWithTheGPUsThatItWasMadeWith(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		s.writesLeft.Store(1)
		_, _ = s.scale(t, options(t, 1, ""), "2x16Gi")
		s.wantFleet(t, "s-00")
		s.writesLeft.Store(plenty)
		_, err := s.scale(t, options(t, 2, ""), "4x16Gi")
		must(t, err)
		s.wantFleet(t, "s-00:2 s-01:4")
	})
}

func TestFaultAtALaterIndexCreatesNothing(t *testing.T) {
	s := newServer(t)
	_, err := s.scale(t, options(t, 40, "spec:\n  unschedulable: {{ if lt Index 39 }}false{{ else }}maybe{{ end }}"), "1x16Gi")
	wantAll(t, fmt.Sprint(err), "t.yaml:2", "s-39")
	s.wantFleet(t, "")
}
