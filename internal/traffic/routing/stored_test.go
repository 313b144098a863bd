package routing_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// leaseAtHome takes the lease of a call without a key that needs an ID.
func (r *rig) leaseAtHome(table *routing.Table, id string) *routing.Lease {
	home, found := table.FindStored(r.Context(), "", id)
	if !found || !table.HasHome(r.Context(), home) {
		r.Errorf("%s has the home %+v, which is not there", id, home)
	}
	lease, err := table.Lease(routing.WithStoredState(r.Context(), home), ref)
	if err != nil {
		r.Error(err)
	}
	return lease
}

// store has calls with a key store the IDs from "0" on, and returns the key's ID.
func (r *rig) store(table *routing.Table, secret string, count int) (owner string) {
	key := &apikey.Key{Hash: apikey.HashOf(secret)}
	lease, err := table.Lease(calltrace.With(r.Context(), &calltrace.Trace{Key: key}), ref)
	if err != nil {
		r.Fatal(err)
	}
	for i := range count {
		lease.Stored(fmt.Sprint(i), "m")
	}
	lease.End(routing.Answered)
	return key.ID()
}

// known counts the IDs from "0" on that a table finds.
func (r *rig) known(table *routing.Table, owner string, count int) (known int) {
	for i := range count {
		if _, found := table.FindStored(r.Context(), owner, fmt.Sprint(i)); found {
			known++
		}
	}
	return known
}

func (r *rig) newTable(storedIDs int) *routing.Table {
	limits := routing.DefaultLimits()
	limits.StoredIDs = storedIDs
	table := routing.NewTable(limits)
	table.Set(ref, r.target)
	return table
}

func overTheWire[T any](t *testing.T, sent T) (received T) {
	text, err := json.Marshal(sent)
	if err == nil {
		err = json.Unmarshal(text, &received)
	}
	if err != nil {
		t.Error(err)
	}
	return received
}

func TestCallThatNeedsStoredStateWaitsForItsReplicaAtAnyRouter(t *testing.T) {
	inRouters(t, 2, 1, "a b", oneMillisecond, func(r *rig, tables []*routing.Table) {
		first := r.lease()
		first.Stored("resp_1", "m")
		time.AfterFunc(time.Minute, func() { first.End(routing.Answered) })
		next := make(chan string)
		// The call comes before the news of its ID.
		go func() { next <- r.leaseAtHome(tables[1], "resp_1").Name }()
		time.Sleep(time.Second)

		start, other := time.Now(), r.leaseWith(tables[1], nil)
		waited := time.Since(start)
		other.End(routing.Answered)
		if name := <-next; name != first.Name || other.Name == first.Name || waited > 10*ms {
			r.Errorf("after %s, the ID's call went to %s, and another to %s after %s", first.Name, name, other.Name, waited)
		}
	})
}

func TestCallThatNeedsStoredStateWakesItsParkedReplica(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		first := r.lease()
		first.Stored("resp_1", "m")
		first.End(routing.Answered)
		r.set(function.Ready, "a b")
		park := func(parked bool) {
			r.target.Endpoints[0].Parked = parked
			r.Set(ref, r.target)
		}
		park(true)
		go func() {
			<-r.Wakes()
			time.Sleep(time.Second)
			if needed := r.Load(ref).Needed; len(needed) != 1 || needed[0] != "a" {
				r.Errorf("the load asks for %v", needed)
			}
			park(false)
		}()
		if start, lease := time.Now(), r.leaseAtHome(r.Table, "resp_1"); lease.Name != "a" || time.Since(start) < time.Second {
			r.Errorf("the call went to %s after %s", lease.Name, time.Since(start))
		}
	})
}

func TestBurstOfStoredIDsCostsOnlyItsOwnKeyItsOldest(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		table := r.newTable(1000)
		quiet, busy := r.store(table, "quiet", 100), r.store(table, "busy", 5000)
		ofQuiet, ofBusy, ofOldest := r.known(table, quiet, 100), r.known(table, busy, 5000), r.known(table, busy, 4100)
		if ofQuiet != 100 || ofBusy > 900 || ofBusy < 880 || ofOldest > 0 || r.known(table, "", 5000) > 0 {
			r.Errorf("it knows %d of the quiet key's, and %d of the busy key's, of which %d are old", ofQuiet, ofBusy, ofOldest)
		}
	})
}

func TestStoredIDsOutliveEachRouterInTurn(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		const count = 10_000
		var tables [2]atomic.Pointer[routing.Table]
		var stops [2]func()
		var sent atomic.Int64
		start := func(i int) {
			table := r.newTable(count)
			tables[i].Store(table)
			ctx, cancel := context.WithCancel(r.Context())
			var sharing sync.WaitGroup
			sharing.Go(func() {
				table.Share(ctx, fmt.Sprint(i), fmt.Sprint(1-i), func(_ context.Context, report routing.Report) (routing.Report, error) {
					if report.Stored != nil {
						sent.Add(int64(len(report.Stored.IDs)))
					}
					return overTheWire(r.T, tables[1-i].Load().Receive(overTheWire(r.T, report))), nil
				})
			})
			stops[i] = func() { cancel(); sharing.Wait() }
		}
		start(0)
		start(1)
		synctest.Wait()
		r.store(tables[1].Load(), "dropped at the limit", 10)
		owner := r.store(tables[0].Load(), "k", count)
		for i := range 2 {
			time.Sleep(5 * time.Second)
			stops[i]()
			start(i)
		}
		time.Sleep(5 * time.Second)
		sent.Store(0)
		time.Sleep(time.Minute)
		stops[0]()
		stops[1]()
		if known := r.known(tables[1].Load(), owner, count); known < count*95/100 || sent.Load() > 0 {
			r.Errorf("%d IDs are left, and the routers still sent %d lists of them", known, sent.Load())
		}
	})
}

func TestSuccessorKnowsTheIDsOfItsPredecessor(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		owner, open := r.store(r.Table, "k", 5000), r.lease()
		uses, calls := r.HandOver("127.0.0.1:1", "")
		successor := routing.NewTable(routing.DefaultLimits())
		successor.InheritUse(overTheWire(r.T, uses))
		inherited := successor.InheritCalls(calls.List(), func(int) {})
		successor.Set(ref, r.target)

		// A call that was in flight gets its ID only now, and its caller is back before the news.
		open.Stored("late", "m")
		open.End(routing.Answered)
		time.AfterFunc(10*ms, func() { inherited.Apply(overTheWire(r.T, calls.Changes(10))) })
		r.leaseAtHome(successor, "late")
		if known := r.known(successor, owner, 5000); known != 5000 {
			r.Errorf("it knows %d", known)
		}
	})
}
