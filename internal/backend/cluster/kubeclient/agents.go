package kubeclient

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// UsePath is where an agent says what its GPUs are doing. That changes too often to be kept in its GPUNode.
const UsePath = "/use"

// A pod's address is never behind the environment's proxy.
var agentClient = &http.Client{Transport: &http.Transport{IdleConnTimeout: 30 * time.Second}, Timeout: 2 * time.Second}

// Agents asks the nodes' agents, and only while somebody looks. It is safe for concurrent use.
type Agents struct {
	// Client reads from the cache.
	Client client.Reader

	mu sync.Mutex // guards all below
	// answers are by node.
	answers map[string]answer
	// round is closed once the agents that were last asked have answered, and until is when they may be asked again.
	round chan struct{}
	until time.Time
}

type answer struct {
	overview.Use
	at time.Time
}

// Use gives the answers that are recent, or come at once. Slower ones serve the next look.
func (a *Agents) Use(ctx context.Context) (recent []overview.Use) {
	const patience, keptFor = 300 * time.Millisecond, 30 * time.Second
	a.mu.Lock()
	if time.Now().After(a.until) {
		a.round, a.until = make(chan struct{}), time.Now().Add(time.Hour)
		go a.askAll(context.WithoutCancel(ctx), a.round)
	}
	round := a.round
	a.mu.Unlock()
	select {
	case <-round:
	case <-time.After(patience):
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.answers, func(_ string, one answer) bool { return time.Since(one.at) > keptFor })
	for _, one := range a.answers {
		recent = append(recent, one.Use)
	}
	return recent
}

// askAll ends by itself. A large fleet is asked less often.
func (a *Agents) askAll(ctx context.Context, done chan struct{}) {
	const atOnce, restPerNode = 32, 20 * time.Millisecond
	var (
		nodes  v1.GPUNodeList
		asking errgroup.Group
	)
	asking.SetLimit(atOnce)
	_ = a.Client.List(ctx, &nodes) // The cache fails only once it has stopped.
	for i := range nodes.Items {
		if node := &nodes.Items[i]; node.Status.Address != "" && !kubeobject.NodeLost(Find[corev1.Node](ctx, a.Client, "", node.Name)) {
			asking.Go(func() error { return a.ask(ctx, node) })
		}
	}
	_ = asking.Wait() // The GPUs of one that does not answer show no use.
	close(done)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.until = time.Now().Add(max(time.Duration(len(nodes.Items))*restPerNode, time.Second))
}

func (a *Agents) ask(ctx context.Context, node *v1.GPUNode) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+node.Status.Address+UsePath, nil)
	if err != nil {
		return err
	}
	response, err := agentClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	got := answer{at: time.Now()}
	if err := json.NewDecoder(response.Body).Decode(&got.Use); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.answers == nil {
		a.answers = map[string]answer{}
	}
	a.answers[node.Name] = got
	return nil
}
