// Package peers is what the providers of a cluster tell each other: the calls that each has seen, that it is done with
// a pod, and that it has seen a write. It may import routing, activity and function, and no Kubernetes client.
package peers

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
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
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// pollEvery is how often each provider asks the others for their loads.
const pollEvery = 250 * time.Millisecond

// Peer is another provider, from the start of its pod to its end.
type Peer struct {
	Name, Address string
	// Doubtful says that the cluster does not know it to be running, so its silence holds nothing up.
	Doubtful bool
}

// Pod is a replica that is being drained.
type Pod struct {
	Namespace, Name, UID string
	// Parking, where set, is the token of the drain that comes before its parking.
	Parking string `json:",omitempty"`
}

// Write is a change that a provider has made to a SharePod, or with no Name to a namespace.
type Write struct {
	Namespace, Name string
	// ResourceVersion is empty for a deletion.
	ResourceVersion string
}

// Router is this provider's own part in the answers.
type Router interface {
	// DoneWith tells whether it has no call on the pod, and will give it none.
	DoneWith(ctx context.Context, pod Pod) bool
	// Await returns once the write shows in its answers, or a moment has passed.
	Await(ctx context.Context, write Write)
}

// Group is the providers as one of them sees them. It is safe for concurrent use.
type Group struct {
	// Self is this provider's name, and Password what all providers know.
	Self, Password string
	// Members lists the providers, this one perhaps among them.
	Members  func() []Peer
	Router   Router
	Table    *routing.Table
	Recorder *activity.Recorder
	Log      *slog.Logger

	mu sync.Mutex // guards both below
	// loads are the last that each peer gave, by its name. They are replaced, and never changed.
	loads  map[string]map[function.Ref]model.Load
	silent map[string]bool
}

// token proves the password to one provider. Whoever takes over a dead one's address learns nothing of use.
func (g *Group) token(name string) string {
	mac := hmac.New(sha256.New, []byte(g.Password))
	mac.Write([]byte("faas-slice peer " + name))
	return "Bearer " + hex.EncodeToString(mac.Sum(nil))
}

// each runs ask for all other providers at once.
func (g *Group) each(ask func(Peer)) {
	var asking sync.WaitGroup
	for _, peer := range g.Members() {
		if peer.Name != g.Self {
			asking.Go(func() { ask(peer) })
		}
	}
	asking.Wait()
}

// Drained gives those of the pods that every live provider is done with.
func (g *Group) Drained(ctx context.Context, pods []Pod) []Pod {
	var (
		ours = g.doneWith(ctx, pods)
		mu   sync.Mutex
		busy = map[Pod]bool{}
	)
	if len(ours) == 0 {
		return nil
	}
	g.each(func(peer Peer) {
		var theirs []Pod
		// A provider opens this port before it takes a call, and closes it after its last.
		if err := g.ask(ctx, peer, pathDone, ours, &theirs); errors.Is(err, syscall.ECONNREFUSED) || err != nil && peer.Doubtful {
			return
		}
		done := map[Pod]bool{}
		for _, pod := range theirs {
			done[pod] = true
		}
		mu.Lock()
		defer mu.Unlock()
		for _, pod := range ours {
			busy[pod] = busy[pod] || !done[pod]
		}
	})
	return slices.DeleteFunc(ours, func(pod Pod) bool { return busy[pod] })
}

func (g *Group) doneWith(ctx context.Context, pods []Pod) []Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod Pod) bool { return !g.Router.DoneWith(ctx, pod) })
}

// Announce returns once all providers show a write, so that a client's next request sees it wherever it lands.
// The write stands even where one does not answer.
func (g *Group) Announce(ctx context.Context, write Write) {
	g.Router.Await(ctx, write)
	g.each(func(peer Peer) {
		if !peer.Doubtful {
			_ = g.ask(ctx, peer, pathAwait, write, &struct{}{})
		}
	})
}

// Activity gives what all providers have seen lately.
func (g *Group) Activity(ctx context.Context) activity.Heard {
	var mu sync.Mutex
	heard := activity.Heard{Reports: []activity.Report{g.Recorder.Report()}}
	g.each(func(peer Peer) {
		var report activity.Report
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		err := g.ask(ctx, peer, pathActivity, struct{}{}, &report)
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			heard.Reports = append(heard.Reports, report)
		} else if !errors.Is(err, syscall.ECONNREFUSED) {
			heard.Unheard = append(heard.Unheard, peer.Name)
		}
	})
	slices.Sort(heard.Unheard)
	return heard
}

// Run keeps the others' loads fresh until the context ends. One that is slow to answer delays no other's.
func (g *Group) Run(ctx context.Context) {
	var (
		polling sync.WaitGroup
		asking  sync.Map
	)
	defer polling.Wait()
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		members := g.Members()
		for _, peer := range members {
			if _, busy := asking.LoadOrStore(peer.Name, true); !busy && peer.Name != g.Self {
				polling.Go(func() {
					defer asking.Delete(peer.Name)
					g.poll(ctx, peer)
				})
			}
		}
		g.forgetAllBut(members)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (g *Group) poll(ctx context.Context, peer Peer) {
	var list []functionLoad
	err := g.ask(ctx, peer, pathLoads, struct{}{}, &list)
	loads := make(map[function.Ref]model.Load, len(list))
	for _, item := range list {
		loads[item.Ref] = item.Load
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.loads == nil {
		g.loads, g.silent = map[string]map[function.Ref]model.Load{}, map[string]bool{}
	}
	silent := err != nil && !errors.Is(err, syscall.ECONNREFUSED) && !peer.Doubtful && ctx.Err() == nil
	if silent && !g.silent[peer.Name] {
		g.Log.Warn("another provider does not answer; until it does, no function is scaled down, and each drain lasts as long as it may", "provider", peer.Name, "error", err)
	}
	g.loads[peer.Name], g.silent[peer.Name] = loads, silent
}

func (g *Group) forgetAllBut(members []Peer) {
	gone := func(name string) bool {
		return !slices.ContainsFunc(members, func(p Peer) bool { return p.Name == name })
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.loads, func(name string, _ map[function.Ref]model.Load) bool { return gone(name) })
	maps.DeleteFunc(g.silent, func(name string, _ bool) bool { return gone(name) })
}

// Loads gives what each provider has seen of a function, this one first.
func (g *Group) Loads(ref function.Ref) []model.Load {
	all := []model.Load{g.Table.Load(ref)}
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, loads := range g.loads {
		if load, called := loads[ref]; called || g.silent[name] {
			load.Unheard = g.silent[name]
			all = append(all, load)
		}
	}
	return all
}
