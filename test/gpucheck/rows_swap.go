package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

var (
	turnsRow      = row{"swap/turns", behaviour, "three models take turns on room for one, with host memory for one; no call is lost"}
	swapAddedRow  = row{"swap/added", note, "what taking another model's room adds to a load, and to a wake"}
	hostMemoryRow = row{"swap/host-memory", note, "a checkpointed process's host memory, beside its GPU memory"}

	swapCheck = check{
		name: "swap", rows: []row{turnsRow, swapAddedRow, hostMemoryRow}, phases: 3, run: checkSwap,
		providerFlags: func(m *machine) []string {
			return []string{fmt.Sprintf("--park-memory=%dMi", m.swapMiB()*3/2)}
		},
	}
)

// swapMiB is what each model books, so that no two fit on the card together. Each uses far less.
func (m *machine) swapMiB() int { return m.bookableMiB * 6 / 10 }

// parker is a model that parks by checkpoint, as it was when it had been loaded.
type parker struct {
	tenant
	process process
	kept    keptData
	gpuMiB  float64
}

func checkSwap(ctx context.Context, b *bench) error {
	model := func(name string) tenant {
		return probe(name, "0.25", fmt.Sprintf("%dMi", b.swapMiB())).temporal(0.25, 1)
	}
	first, err := b.loadParker(ctx, model("first"))
	if err != nil {
		return err
	}
	awakeRSS := first.process.residentMiB()
	second, err := b.loadParker(ctx, model("second"))
	if err != nil {
		return err
	}
	if err := b.expectStatus(ctx, first.tenant, "1 parked"); err != nil {
		return err
	}
	b.record(hostMemoryRow, true, "%d MiB resident awake and %d MiB parked, for %.0f MiB on the GPU and %d MiB booked",
		awakeRSS, first.process.residentMiB(), first.gpuMiB, b.swapMiB())

	// With the third on the GPU, the other two do not both fit in the host memory for parking.
	stopper := model("stopper")
	stopper.scalesToZero = true
	if err := b.deployAndCall(ctx, stopper); err != nil {
		return err
	}
	var left []parker
	err = await(ctx, "a model to be stopped for lack of host memory", func() (bool, error) {
		left = slices.DeleteFunc([]parker{first, second}, func(p parker) bool { return !p.process.alive() })
		return len(left) < 2, nil
	})
	if err != nil {
		return err
	}
	if len(left) == 0 {
		return fmt.Errorf("both %s and %s were stopped, though one could be parked", first.name, second.name)
	}
	return b.takeTurns(ctx, left[0], stopper)
}

// takeTurns swaps a parked model and a running one back and forth, and then wakes the parked one into free room.
func (b *bench) takeTurns(ctx context.Context, parked parker, stopper tenant) error {
	const starts = `faas_slice_function_start_seconds_%s{function_name="%s.` + namespace + `"`
	startCount, startSeconds := fmt.Sprintf(starts, "count", stopper.name), fmt.Sprintf(starts, "sum", stopper.name)
	swappedWake, err := b.askKept(ctx, parked.tenant)
	if err != nil {
		return err
	}
	stopped := len(b.processes(stopper)) == 0
	firstLoad, err := b.metric(ctx, startSeconds)
	if err != nil {
		return err
	}
	swappedLoad, err := b.askKept(ctx, stopper)
	if err != nil {
		return err
	}
	if err := b.awaitMetric(ctx, startCount, 2); err != nil {
		return err
	}
	bothLoads, err := b.metric(ctx, startSeconds)
	if err != nil {
		return err
	}
	if err := b.delete(ctx, stopper); err != nil {
		return err
	}
	if err := b.awaitBookings(ctx, 1); err != nil {
		return err
	}
	freeWake, err := b.askKept(ctx, parked.tenant)
	if err != nil {
		return err
	}
	same := swappedWake.sameAs(parked.kept) && freeWake.sameAs(parked.kept)
	b.record(turnsRow, same && stopped, "no call was lost; %s woke twice as the same process with the same data: %t; "+
		"%s was stopped for it: %t", parked.name, same, stopper.name, stopped)
	b.record(swapAddedRow, true, "parking another and loading: %.2f s, of which the load is %.2f s; "+
		"stopping another and waking: %.2f s, against %.2f s into free room",
		swappedLoad.took.Seconds(), bothLoads-firstLoad, swappedWake.took.Seconds(), freeWake.took.Seconds())
	return nil
}

// loadParker deploys a model that parks only when its room is needed, and has it keep data on the GPU.
func (b *bench) loadParker(ctx context.Context, t tenant) (p parker, err error) {
	t.slice[keyPark] = "1h"
	p.tenant = t
	if err := b.deployAndCall(ctx, t); err != nil {
		return p, err
	}
	if p.kept, p.gpuMiB, err = b.fill(ctx, t); err != nil {
		return p, err
	}
	p.process, err = b.process(t)
	return p, err
}

// deployAndCall returns once a new probe has answered from the GPU. Only a call takes the room of a model that is in use.
func (b *bench) deployAndCall(ctx context.Context, t tenant) error {
	if err := b.deploy(ctx, t); err != nil {
		return err
	}
	if _, err := b.askKept(ctx, t); err != nil {
		return err
	}
	_, err := b.look(ctx, t)
	return err
}

func (b *bench) expectStatus(ctx context.Context, t tenant, words string) error {
	_, status, err := b.status(ctx, t)
	if err == nil && !strings.Contains(status, words) {
		err = fmt.Errorf("the status of %s lacks %q: %s", t.name, words, status)
	}
	return err
}
