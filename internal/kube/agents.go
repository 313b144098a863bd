package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/overview"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// UsePath is where an agent says what its GPUs are doing. That changes too often to be kept in its GPUNode.
const UsePath = "/use"

// A pod's address is never behind the environment's proxy.
var agentClient = &http.Client{Transport: &http.Transport{IdleConnTimeout: 30 * time.Second}}

// Agents asks the nodes' agents, and only while somebody looks. It is safe for concurrent use.
type Agents struct {
	// Client reads from the cache.
	Client client.Reader

	mu    sync.Mutex // guards both below, and is held while the agents are asked
	last  []overview.Use
	until time.Time
}

// Use gives the answers that come at once. They are kept for longer in a large fleet.
func (a *Agents) Use(ctx context.Context) []overview.Use {
	const atOnce, patience, keptPerNode = 64, 500 * time.Millisecond, 20 * time.Millisecond
	a.mu.Lock()
	defer a.mu.Unlock()
	var nodes v1.GPUNodeList
	if time.Now().Before(a.until) || a.Client.List(ctx, &nodes) != nil {
		return a.last
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	answers := make([]overview.Use, len(nodes.Items))
	for i := range nodes.Items {
		if address := nodes.Items[i].Status.Address; address != "" {
			asking.Go(func() error { return askUse(ctx, address, &answers[i]) })
		}
	}
	_ = asking.Wait() // The GPUs of one that does not answer show no use.
	a.last, a.until = answers, time.Now().Add(max(time.Duration(len(answers))*keptPerNode, time.Second))
	return answers
}

func askUse(ctx context.Context, address string, into *overview.Use) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+UsePath, nil)
	if err != nil {
		return err
	}
	response, err := agentClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(into)
}
