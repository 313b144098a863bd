//go:build cluster

package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/pkg/slice"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// watchPods calls check with every state that the API server's pods pass through, until it is stopped. The argument scope
// is kubectl's flag for the namespaces.
func watchPods(t *testing.T, scope string, check func(map[types.UID]*corev1.Pod)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	watch := exec.CommandContext(ctx, "kubectl", strings.Fields("get pods --watch --output-watch-events -o json "+scope)...)
	output, err := watch.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, watch.Start())
	var watching sync.WaitGroup
	watching.Go(func() {
		pods, events := map[types.UID]*corev1.Pod{}, json.NewDecoder(output)
		for {
			var event struct {
				Type   string
				Object *corev1.Pod
			}
			if err := events.Decode(&event); err != nil {
				if ctx.Err() == nil {
					t.Errorf("the watch ended: %v", err)
				}
				return
			}
			if pods[event.Object.UID] = event.Object; event.Type == "DELETED" {
				delete(pods, event.Object.UID)
			}
			check(pods)
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		watching.Wait()
		_ = watch.Wait()
	})
	t.Cleanup(stop)
	return stop
}

// watchBookings holds every state that the API server's pods pass through against the GPUs' size, for functions
// of one replica. The function that it gives stops it, and tells the most that was booked on one GPU.
func watchBookings(t *testing.T) (stop func() slice.Share) {
	var most slice.Share
	stopWatching := watchPods(t, "-n openfaas-fn", func(pods map[types.UID]*corev1.Pod) {
		booked, staying := map[string]slice.Share{}, map[string]string{}
		for _, pod := range pods {
			booking, version := kubeobject.BookingOf(pod), kubeobject.FunctionOf(pod).Name+pod.Labels[kubeobject.LabelRevision]
			if booking == nil {
				continue
			}
			booked[booking.GPUs.First()] += booking.Compute
			most = max(most, booked[booking.GPUs.First()])
			if !kubeobject.Leaving(pod) {
				if staying[version] != "" {
					t.Errorf("%s has the twin %s", pod.Name, staying[version])
				}
				staying[version] = pod.Name
			}
		}
	})
	return func() slice.Share {
		stopWatching()
		return most
	}
}

func leader(t *testing.T) string {
	return kubectl(t, "-n faas-slice get lease faas-slice -o jsonpath={.spec.holderIdentity}")
}

func killedLeadersOverbookNothing(t *testing.T, p *harness.Provider) {
	const functions = 20
	stop, random := watchBookings(t), rand.New(rand.NewPCG(4, 20))
	t.Cleanup(func() { kubectl(t, "delete sharepods --all") })
	for round := range 3 {
		awaitProvider(t)
		holder := leader(t)
		pod, _, _ := strings.Cut(holder, "_")
		node := kubectl(t, "-n faas-slice get pod "+pod+" -o jsonpath={.spec.nodeName}")
		pid := onNode(t, node, "pgrep -f '[-]-pod-name="+pod+"'")

		var deploys sync.WaitGroup
		for i := range functions {
			d := p.Function(fmt.Sprint("racer-", round, "-", i), fmt.Sprintf("kubeshare/gpu_request=%d%%", 10+5*random.IntN(4)))
			delay := time.Duration(random.IntN(600)) * time.Millisecond
			deploys.Go(func() {
				time.Sleep(delay)
				// A deploy that met the kill may have taken effect.
				for t.Context().Err() == nil {
					if status, _ := p.Deploy(t.Context(), d); status == http.StatusAccepted || status == http.StatusConflict {
						return
					}
					time.Sleep(100 * time.Millisecond)
				}
			})
		}
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		onNode(t, node, "kill -KILL "+pid)
		deploys.Wait()

		harness.Eventually(t, func() error {
			states := kubectl(t, "get sharepods -o jsonpath={.items[*].status.conditions[0].reason}")
			if leader(t) == holder || strings.Count(states, "Ready")+strings.Count(states, "Waiting") != functions {
				return fmt.Errorf("under %s the functions are %s", leader(t), states)
			}
			return nil
		})
		kubectl(t, "delete sharepods --all --wait=false")
		awaitProvider(t)
		p.AwaitEmpty(t)
	}
	if most := stop(); most > slice.Whole || most < 900 {
		t.Errorf("at the most, %s of a GPU was booked", most)
	}
}
