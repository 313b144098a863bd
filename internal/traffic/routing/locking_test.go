package routing

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

var refA, refB = function.Ref{Name: "a", Namespace: "ns"}, function.Ref{Name: "b", Namespace: "ns"}

// targetWith returns a target that has one replica, and that claims the replica's ID as its model name.
func targetWith(ref function.Ref, id string) model.Target {
	return model.Target{
		CallSettings: function.DefaultLimits().DefaultCallSettings(),
		Endpoints:    []model.Endpoint{{ID: id, Name: id}},
		ModelNames:   []function.ModelName{{Model: id, By: ref}},
	}
}

// awaitBlockedIn returns once a goroutine is blocked on a mutex within the named method of Table.
// It reads the goroutines' stacks, because synctest.Wait does not count a wait for a mutex as blocked.
func awaitBlockedIn(method string) {
	buffer := make([]byte, 1<<20)
	for {
		for stack := range strings.SplitSeq(string(buffer[:runtime.Stack(buffer, true)]), "\n\n") {
			if strings.Contains(stack, "[sync.Mutex.Lock") && strings.Contains(stack, "(*Table)."+method+"(") {
				return
			}
		}
		runtime.Gosched()
	}
}

func TestLockedPoolBlocksNoOtherFunction(t *testing.T) {
	for method, operation := range map[string]func(*Table){
		"Set":    func(table *Table) { table.Set(refA, targetWith(refA, "a2")) },
		"Remove": func(table *Table) { table.Remove(refA) },
		"InUse":  func(table *Table) { table.InUse(refA, "a1") },
		"Loads":  func(table *Table) { table.Loads() },
		"Stats":  func(table *Table) { table.Stats() },
	} {
		t.Run(method, func(t *testing.T) {
			table := NewTable(DefaultLimits())
			table.Set(refA, targetWith(refA, "a1"))
			table.Set(refB, targetWith(refB, "b1"))

			var blocked sync.WaitGroup
			defer blocked.Wait()
			a := table.pool(refA)
			a.mu.Lock()
			defer a.mu.Unlock()
			blocked.Go(func() { operation(table) })
			awaitBlockedIn(method)

			// Without this check, a failure would be a deadlock in the calls below.
			if !table.mu.TryLock() {
				t.Fatal("the table is locked while the method waits for a pool")
			}
			table.mu.Unlock()
			table.Set(refB, targetWith(refB, "b2"))
			lease, err := table.Lease(t.Context(), refB)
			if err != nil || lease.ID != "b2" {
				t.Fatalf("the call to b got %+v, %v", lease, err)
			}
			lease.End(Answered)
		})
	}
}

func TestInUseSeesAReplicaThatMovesToANewPoolDuringTheCheck(t *testing.T) {
	table := NewTable(DefaultLimits())
	table.Set(refA, targetWith(refA, "a1"))
	lease, err := table.Lease(t.Context(), refA)
	if err != nil {
		t.Fatal(err)
	}
	table.Remove(refA)

	lease.pool.mu.Lock()
	inUse := make(chan bool)
	go func() { inUse <- table.InUse(refA, "a1") }()
	awaitBlockedIn("InUse")
	table.Set(refA, targetWith(refA, "a1"))
	lease.release(Answered, time.Now())
	lease.pool.mu.Unlock()
	if !<-inUse {
		t.Error("the replica counts as drained, though it was in use throughout")
	}
}

func TestConcurrentSetAndRemoveLeaveOneConsistentFunction(t *testing.T) {
	for range 500 {
		table := NewTable(Limits{}) // With these limits, a pool with no replica refuses a call at once.
		var all sync.WaitGroup
		for _, id := range []string{"a1", "a2"} {
			all.Go(func() { table.Set(refA, targetWith(refA, id)) })
			all.Go(func() { table.Remove(refA) })
		}
		all.Go(func() {
			lease, err := table.Lease(t.Context(), refA)
			if err != nil {
				if err.Error() != refA.NotFound().Error() {
					t.Errorf("a call was refused with %v", err)
				}
				return
			}
			if !table.InUse(refA, lease.ID) {
				t.Error("a replica with a call counts as drained")
			}
			lease.End(Answered)
		})
		all.Wait()

		var replicas []string
		for _, id := range []string{"a1", "a2"} {
			if table.InUse(refA, id) {
				replicas = append(replicas, id)
			}
		}
		names := table.ModelNames()
		if len(replicas) > 1 || table.Has(refA) != (len(replicas) == 1) || strings.Join(names, " ") != strings.Join(replicas, " ") {
			t.Fatalf("in the table: %v; replicas in use: %v; model names: %v", table.Has(refA), replicas, names)
		}
	}
}

func TestSetThatOnlyReordersTheReplicasRebuildsNothing(t *testing.T) {
	table, target := NewTable(DefaultLimits()), targetWith(refA, "a1")
	target.Endpoints = append(target.Endpoints, model.Endpoint{ID: "a2", Name: "a2", Parked: true})
	table.Set(refA, target)
	allocations := testing.AllocsPerRun(10, func() {
		slices.Reverse(target.Endpoints)
		table.Set(refA, target)
	})
	if allocations > 0 {
		t.Errorf("it makes %v allocations", allocations)
	}
}

func TestSetNoticesANewLimitAndAReplicaThatComesBack(t *testing.T) {
	table, target := NewTable(DefaultLimits()), targetWith(refA, "a1")
	target.MaxInflight = 1
	table.Set(refA, target)
	if _, err := table.Lease(t.Context(), refA); err != nil {
		t.Fatal(err)
	}
	target.MaxInflight = 2
	table.Set(refA, target)
	if full := table.pool(refA).index.full; len(full) > 0 {
		t.Error("the replica still counts as full after max_inflight was raised")
	}

	// The pool still knows a1 while a2 replaces it, because a1 has a call.
	table.Set(refA, targetWith(refA, "a2"))
	table.Set(refA, targetWith(refA, "a1"))
	if lease, err := table.Lease(t.Context(), refA); err != nil || lease.ID != "a1" {
		t.Errorf("the call got %+v, %v", lease, err)
	}
}
