// Package peers lets the providers of one cluster, which all route calls, talk to each other. They exchange each
// function's calls, load and recent activity, and what keys have used of their limits. They agree on when a pod has been drained
// of calls, and wait for each other to see a write to the API server.
package peers

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/ratelimit"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// pollInterval is how often each provider asks the others for their functions' loads.
const pollInterval = 250 * time.Millisecond

// Peer is another provider. It counts as a peer for as long as its pod exists.
type Peer struct {
	Name, Address string
	// MayBeDown is true if Kubernetes does not know the provider to be running. Nothing waits for such a peer if it
	// fails to answer.
	MayBeDown bool
}

// Pod identifies a replica that is being drained of its calls.
type Pod struct {
	Namespace, Name, UID string
	// Parking is set if the replica is drained in order to be parked. It is the token of that parking state, which
	// distinguishes this drain from the replica's earlier drains.
	Parking string `json:",omitempty"`
}

// Write identifies a change that a provider has made to a SharePod (a function's custom resource). If Name is empty,
// the change was to the namespace, or to the API key that Key names.
type Write struct {
	Namespace, Name string
	Key             string `json:",omitempty"`
	// ResourceVersion is empty for a deletion.
	ResourceVersion string
}

// Router is what a Group needs from its own provider in order to answer the peers.
type Router interface {
	// DoneWith reports whether this provider has no call in flight on the pod, and will send it no more.
	DoneWith(ctx context.Context, pod Pod) bool
	// Await returns once this provider's responses reflect the write, or after a short timeout.
	Await(ctx context.Context, write Write)
}

// Group is the set of a cluster's providers, as one of them sees it. It is safe for concurrent use.
type Group struct {
	// Self is this provider's name.
	Self string
	// Login has the password, which is the secret that all the providers share.
	Login *credentials.Login
	// Members lists the current providers. The list may include this provider.
	Members func() []Peer
	Router  Router
	// Table is this provider's routing table, which measures its functions' loads.
	Table *routing.Table
	// Limiter counts what keys have used of their limits.
	Limiter *ratelimit.Limiter
	// Recorder has this provider's recent activity.
	Recorder *activity.Recorder
	Log      *slog.Logger

	passwords passwords

	mu sync.Mutex // guards all below
	// loads has the last loads that each peer reported, by the peer's name. The inner maps are replaced whole, and
	// never modified.
	loads map[string]map[function.Ref]model.Load
	// unresponsive is true for each peer that should be running, but did not answer the last poll.
	unresponsive map[string]bool
	// callsWait is raised when a peer says that a call has begun to wait there.
	callsWait pause.Signal
}

// forEachPeer calls do for all the other providers concurrently, and waits for those calls to return.
func (g *Group) forEachPeer(do func(Peer)) {
	var inFlight sync.WaitGroup
	for _, peer := range g.Members() {
		if peer.Name != g.Self {
			inFlight.Go(func() { do(peer) })
		}
	}
	inFlight.Wait()
}

// Drained returns those of the pods on which no live provider has a call in flight, or will send another.
func (g *Group) Drained(ctx context.Context, pods []Pod) []Pod {
	var (
		drainedHere = g.locallyDrained(ctx, pods)
		mu          sync.Mutex
		busy        = map[Pod]bool{}
	)
	if len(drainedHere) == 0 {
		return nil
	}
	g.forEachPeer(func(peer Peer) {
		var drainedThere []Pod
		err := g.call(ctx, peer, pathDone, drainedHere, &drainedThere)
		// A provider that refuses the connection has no calls: it opens this port before its first call, and closes it
		// after its last. After any other error, a peer that should be running counts as still using all the pods.
		if errors.Is(err, syscall.ECONNREFUSED) || err != nil && peer.MayBeDown {
			return
		}
		done := map[Pod]bool{}
		for _, pod := range drainedThere {
			done[pod] = true
		}
		mu.Lock()
		defer mu.Unlock()
		for _, pod := range drainedHere {
			busy[pod] = busy[pod] || !done[pod]
		}
	})
	return slices.DeleteFunc(drainedHere, func(pod Pod) bool { return busy[pod] })
}

// locallyDrained returns those of the pods that this provider has finished with.
func (g *Group) locallyDrained(ctx context.Context, pods []Pod) []Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod Pod) bool { return !g.Router.DoneWith(ctx, pod) })
}

// Announce returns once every provider reflects a write, so that a client's next request sees the write whichever
// provider serves it.
func (g *Group) Announce(ctx context.Context, write Write) {
	g.Router.Await(ctx, write)
	g.forEachPeer(func(peer Peer) {
		if !peer.MayBeDown {
			// The write has succeeded already, so a peer that does not answer is no reason to fail it.
			_ = g.call(ctx, peer, pathAwait, write, &struct{}{})
		}
	})
}

// Activity collects the recent activity of all the providers, and the names of those that did not answer.
func (g *Group) Activity(ctx context.Context) activity.Collected {
	var mu sync.Mutex
	collected := activity.Collected{Reports: []activity.Report{g.Recorder.Report()}}
	g.forEachPeer(func(peer Peer) {
		var report activity.Report
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		err := g.call(ctx, peer, pathActivity, struct{}{}, &report)
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			collected.Reports = append(collected.Reports, report)
		} else if !errors.Is(err, syscall.ECONNREFUSED) {
			collected.Unreachable = append(collected.Unreachable, peer.Name)
		}
	})
	slices.Sort(collected.Unreachable)
	return collected
}

// Run polls the other providers for their loads, and tells them of this provider's calls, until the context ends. Each
// peer is polled separately, so that a slow peer delays no other.
func (g *Group) Run(ctx context.Context) {
	var (
		polling  sync.WaitGroup
		inFlight sync.Map // Its keys are the names of the peers that are being polled.
	)
	defer polling.Wait()
	shared := sharing{group: g}
	defer shared.running.Wait()
	polling.Go(func() { g.announceWaitingCalls(ctx) })
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		g.passwordsInUse() // A replaced password must begin to expire even while there is no peer.
		members := g.Members()
		for _, peer := range members {
			if _, busy := inFlight.LoadOrStore(peer.Name, true); !busy && peer.Name != g.Self {
				polling.Go(func() {
					defer inFlight.Delete(peer.Name)
					g.pollLoads(ctx, peer)
				})
			}
		}
		g.forgetDepartedPeers(members)
		shared.follow(ctx, members)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-g.pollNow():
		}
	}
}

// pollLoads fetches and stores one peer's loads. A peer that does not answer is stored as having no load.
func (g *Group) pollLoads(ctx context.Context, peer Peer) {
	var list []functionLoad
	err := g.call(ctx, peer, pathLoads, struct{}{}, &list)
	loads := make(map[function.Ref]model.Load, len(list))
	for _, item := range list {
		loads[item.Ref] = item.Load
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.loads == nil {
		g.loads = map[string]map[function.Ref]model.Load{}
		g.unresponsive = map[string]bool{}
	}
	unresponsive := err != nil && !errors.Is(err, syscall.ECONNREFUSED) && !peer.MayBeDown && ctx.Err() == nil
	if unresponsive && !g.unresponsive[peer.Name] {
		g.Log.Warn("another provider does not answer; until it does, no function is scaled down, "+
			"and each drain lasts as long as it may", "provider", peer.Name, "error", err)
	}
	g.loads[peer.Name] = loads
	g.unresponsive[peer.Name] = unresponsive
}

// forgetDepartedPeers drops what is stored about each provider that is no longer a member.
func (g *Group) forgetDepartedPeers(members []Peer) {
	gone := func(name string) bool {
		return !slices.ContainsFunc(members, func(p Peer) bool { return p.Name == name })
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.loads, func(name string, _ map[function.Ref]model.Load) bool { return gone(name) })
	maps.DeleteFunc(g.unresponsive, func(name string, _ bool) bool { return gone(name) })
}

// Loads returns a function's load at each provider that has seen calls to it, starting with this provider's. A peer
// that does not answer adds an entry that is marked as RouterUnreachable.
func (g *Group) Loads(ref function.Ref) []model.Load {
	all := []model.Load{g.Table.Load(ref)}
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, loads := range g.loads {
		if load, called := loads[ref]; called || g.unresponsive[name] {
			load.RouterUnreachable = g.unresponsive[name]
			all = append(all, load)
		}
	}
	return all
}
