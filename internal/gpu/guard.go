package gpu

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	checkEvery = time.Second
	// Asking MPS starts a process, so known clients are looked up again only this often, or when the daemon is new.
	recheckEvery = 10 * time.Second
)

// guard finds spatial replicas that run outside MPS on one GPU. CUDA lets a process that cannot reach
// the daemon run with no limit at all, and says nothing. It also runs the GPU's faultWatch. It is not safe for concurrent use.
type guard struct {
	driver *Driver
	mps    MPS

	asked time.Time
	// joined holds the processes that were seen as clients, and outside those that were not at the last check.
	joined  map[int]string
	outside map[int]bool
}

// run checks the GPU every second until the context ends. Look gives the view for one check.
func (g *guard) run(ctx context.Context, log *slog.Logger, look func() Watch) {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	faults := faultWatch{mps: g.mps}
	// lastSpatial is when a spatial replica last ran here. The watch outlasts it, since it may have left a fault behind.
	var lastSpatial time.Time
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		watch := look()
		spatial := func(t model.Tenant) bool { return t.Booking.Mode == slice.Spatial }
		if slices.ContainsFunc(slices.Collect(maps.Values(watch.Tenants)), spatial) {
			lastSpatial = time.Now()
		}
		if !faults.faulted() && time.Since(lastSpatial) > 2*faultEvery {
			continue
		}
		owner := func(pid int) string {
			if id := watch.Owner(pid); spatial(watch.Tenants[id]) {
				return id
			}
			return ""
		}
		known := faults.faulted()
		strays, err := faults.check(ctx, time.Now(), slices.Collect(maps.Keys(g.joined)), owner)
		// During a fault the server's list of clients says nothing about who has joined.
		if !faults.faulted() {
			strays, err = g.check(ctx, time.Now(), owner)
		} else if !known {
			log.Error("the MPS server has met a fatal GPU fault, so its replicas are restarted", "lastLines", g.mps.LastLogLines(toldLines))
		}
		if err != nil && !failing && ctx.Err() == nil {
			log.Error("replicas cannot be checked for having joined MPS", "error", err)
		}
		failing = err != nil
		for _, stray := range strays {
			watch.Stop(stray)
		}
	}
}

// check gives the processes of spatial replicas that are, for the second time in a row, on the GPU or once were,
// and are no client of MPS. Once is not enough: a process that is exiting leaves the two lists at different times.
func (g *guard) check(ctx context.Context, now time.Time, owner func(pid int) string) ([]Violation, error) {
	onGPU, err := g.driver.Processes(g.mps.UUID)
	if err != nil {
		return nil, err
	}
	watched, unknown := map[int]string{}, false
	for pid := range onGPU {
		if replica := owner(pid); replica != "" {
			watched[pid] = replica
			unknown = unknown || g.joined[pid] != replica
		}
	}
	for pid, replica := range g.joined {
		if watched[pid] == "" && owner(pid) == replica {
			watched[pid], unknown = replica, true
		}
	}
	if len(watched) == 0 || !unknown && len(g.outside) == 0 && now.Sub(g.asked) < recheckEvery && !g.mps.startedAfter(g.asked) {
		g.joined, g.outside = watched, nil
		return nil, nil
	}

	clients, err := g.mps.Clients(ctx)
	// A daemon that is down has no clients. One that answers in a way that we cannot read convicts nobody.
	if err != nil && (ctx.Err() != nil || g.mps.Ping(ctx) == nil) {
		return nil, err
	}
	g.asked = now
	return g.judge(watched, clients), nil
}

func (g *guard) judge(watched map[int]string, clients map[int]int) []Violation {
	var strays []Violation
	joined, outside := map[int]string{}, map[int]bool{}
	for pid, replica := range watched {
		_, isClient := clients[pid]
		wasClient := g.joined[pid] == replica
		if isClient || wasClient {
			joined[pid] = replica
		}
		if isClient {
			continue
		}
		outside[pid] = true
		if !g.outside[pid] {
			continue
		}
		reason := fmt.Sprintf("it used %s without joining MPS, so no limit held it; let its processes keep the CUDA_MPS_ variables", g.mps.UUID)
		if wasClient {
			reason = fmt.Sprintf("it lost the MPS server of %s", g.mps.UUID)
		}
		strays = append(strays, Violation{PID: pid, Replica: replica, Failure: failure.Failure{Reason: failure.Other, Text: reason}})
	}
	g.joined, g.outside = joined, outside
	return strays
}
