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

// UtilizationPath is the URL path at which an agent reports how busy its GPUs are. That changes too often to be kept in the
// GPUNode.
const UtilizationPath = "/use"

// agentClient ignores the environment's proxy settings, since a pod's address is never behind a proxy.
var agentClient = &http.Client{Transport: &http.Transport{IdleConnTimeout: 30 * time.Second}, Timeout: 2 * time.Second}

// Agents polls the nodes' agents for their GPUs' utilization. It polls only when Use is called, so an unwatched cluster
// costs nothing. It is safe for concurrent use.
type Agents struct {
	// Client reads from the cache.
	Client client.Reader

	mu sync.Mutex // guards all below
	// answers has each agent's latest answer, by node name.
	answers map[string]answer
	// pollDone is closed once the latest poll of all agents has ended.
	pollDone chan struct{}
	// nextPoll is the earliest time for another poll. It lies far ahead while a poll runs.
	nextPoll time.Time
}

type answer struct {
	overview.Use
	at time.Time
}

// Use starts a poll if one is due, waits briefly for it, and returns each agent's recent answer. An answer that arrives
// later is kept for the next call.
func (a *Agents) Use(ctx context.Context) (recent []overview.Use) {
	const maxWait, maxAge = 300 * time.Millisecond, 30 * time.Second
	a.mu.Lock()
	if time.Now().After(a.nextPoll) {
		a.pollDone = make(chan struct{})
		a.nextPoll = time.Now().Add(time.Hour)
		go a.pollAll(context.WithoutCancel(ctx), a.pollDone)
	}
	pollDone := a.pollDone
	a.mu.Unlock()
	select {
	case <-pollDone:
	case <-time.After(maxWait):
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.answers, func(_ string, one answer) bool { return time.Since(one.at) > maxAge })
	for _, one := range a.answers {
		recent = append(recent, one.Use)
	}
	return recent
}

// pollAll asks every reachable agent once, and then closes done. It may outlive the call that started it, but each
// request has a timeout. The more nodes there are, the later the next poll is allowed.
func (a *Agents) pollAll(ctx context.Context, done chan struct{}) {
	const maxConcurrent, intervalPerNode = 32, 20 * time.Millisecond
	var (
		nodes    v1.GPUNodeList
		requests errgroup.Group
	)
	requests.SetLimit(maxConcurrent)
	_ = a.Client.List(ctx, &nodes) // The cache fails only once it has stopped.
	for i := range nodes.Items {
		node := &nodes.Items[i]
		if node.Status.Address != "" && !kubeobject.NodeLost(Find[corev1.Node](ctx, a.Client, "", node.Name)) {
			requests.Go(func() error { return a.ask(ctx, node) })
		}
	}
	_ = requests.Wait() // If an agent does not answer, its GPUs show no utilization.
	close(done)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.nextPoll = time.Now().Add(max(time.Duration(len(nodes.Items))*intervalPerNode, time.Second))
}

func (a *Agents) ask(ctx context.Context, node *v1.GPUNode) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+node.Status.Address+UtilizationPath, nil)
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
