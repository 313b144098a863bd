package k8s_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/logs"
	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/logstore"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/k8s"
)

// twoPodsLogs gives the logs of a function whose two pods have printed the numbers below 200 in turn. A follower gets one
// more from each.
func twoPodsLogs(t *testing.T, budget *logstore.Budget) k8s.Logs {
	kubelets := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		first, end := strings.Count(r.URL.Path, "192.0.2.2"), 200
		if r.FormValue("follow") == "true" {
			end += 2
		}
		for i := first; i < end; i += 2 {
			fmt.Fprintf(w, "%s %-1000d\n", time.Unix(int64(1+i), 0).UTC().Format(time.RFC3339), i)
		}
	}))
	t.Cleanup(kubelets.Close)
	running := func(p *corev1.Pod) {
		p.Spec.Containers = []corev1.Container{{Name: "f"}}
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "f", ContainerID: "id"}}
	}
	scheme, _ := kubeclient.NewScheme()
	home := sharePod("home")
	cache := fake.NewClientBuilder().WithScheme(scheme).
		WithObjects(home, pod(home, "192.0.2.1", running), pod(home, "192.0.2.2", running)).Build()
	namespaces := k8s.Namespaces{Client: cache, Live: cache, Scope: kubeobject.Scope{Default: "home"}}
	lookup, err := k8s.NewFunctionLookup(t.Context(), informers{&informertest.FakeInformers{Scheme: scheme}, cache},
		namespaces, routing.NewTable(routing.DefaultLimits()), function.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	pods := typedcorev1.NewForConfigOrDie(&rest.Config{Host: kubelets.URL, QPS: -1})
	return k8s.Logs{Kubelets: kubeclient.Logs{Pods: pods, Live: cache}, Lookup: lookup, Budget: budget}
}

func TestPodsLinesComeInOrderAndAreFollowed(t *testing.T) {
	messages, err := twoPodsLogs(t, nil).Query(t.Context(), logs.Request{Name: "f", Namespace: "home", Tail: 3, Follow: true})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for range 5 {
		got = append(got, strings.TrimSpace((<-messages).Text))
	}
	if text := strings.Join(got, " "); text != "197 198 199 200 201" && text != "197 198 199 201 200" {
		t.Errorf("the lines are %s", text)
	}
}

func TestSlowReadersShareOneBudget(t *testing.T) {
	budget := &logstore.Budget{Limit: 300_000}
	source := twoPodsLogs(t, budget)
	var readers []<-chan logs.Message
	for range 5 {
		messages, err := source.Query(t.Context(), logs.Request{Name: "f", Namespace: "home"})
		if err != nil {
			t.Fatal(err)
		}
		<-messages
		readers = append(readers, messages)
	}
	if used := budget.Used(); used > budget.Limit || used < budget.Limit/2 {
		t.Errorf("the readers hold %d bytes", used)
	}
	var first strings.Builder
	for i, messages := range readers {
		for m := range messages {
			if i == 0 {
				first.WriteString(strings.TrimSpace(m.Text) + "\n")
			}
		}
	}
	if got := first.String(); !strings.Contains(got, "--log-memory") || !strings.HasSuffix(got, "198\n199\n") || budget.Used() != 0 {
		t.Errorf("%d bytes stay in use, and the first reader got %q", budget.Used(), got)
	}
}
