package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/pkg/slice"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// Each half of the soak must come across all of these.
const (
	roomShort          = "greedy waits for room"
	parkedByCheckpoint = "a replica is parked by checkpoint"
	parkedByPath       = "a replica is parked by path"
	stoppedForRoom     = "a model that cannot park is stopped"
	stoppedForHost     = "a model that can park is stopped for lack of host memory"
	watchedAtZero      = "the model that is only scraped is at zero"
)

// watchBookings looks at the fleet as the page does. It checks that nothing is overbooked, and that the soak does all
// that it is meant to.
func (r *run) watchBookings(ctx context.Context) {
	looks, seen := 0, map[string]int{}
	for pause.For(ctx, 250*time.Millisecond) {
		var fleet overview.Fleet
		response, err := harness.Send(r.Request(r.t, http.MethodGet, "/system/fleet?live=1", ""))
		if err != nil || json.Unmarshal([]byte(response.Body), &fleet) != nil {
			continue // A provider has been killed.
		}
		if err := checkBookings(&fleet); err != nil {
			r.t.Errorf("%v: %s", err, response.Body)
			return
		}
		looks++
		for sight := range sights(&fleet) {
			seen[sight]++
		}
	}
	r.t.Logf("in %d looks: %v", looks, seen)
	for _, sight := range []string{roomShort, parkedByCheckpoint, parkedByPath, stoppedForRoom, stoppedForHost} {
		if seen[sight] == 0 {
			r.t.Errorf("it was never seen that %s", sight)
		}
	}
	if seen[watchedAtZero] < looks/2 {
		r.t.Errorf("scrapes keep %s running", watched.name)
	}
}

// checkBookings adds up the replicas' own bookings, and does not go by the provider's sums.
func checkBookings(fleet *overview.Fleet) error {
	onGPU, onHost := map[string]slice.Size{}, map[string]slice.Bytes{}
	for _, replica := range fleet.Replicas {
		b := replica.Booking
		if b == nil {
			continue
		}
		gpu := fleet.GPU(b.GPUs.First())
		if replica.State == overview.Parked || replica.KeepsHostMemory {
			onHost[gpu.Node] += b.HostMemory()
		}
		taken := b.Size
		if replica.State == overview.Parked {
			taken = slice.Size{}
			if b.ParksByPath {
				taken.Memory = residual
			}
		}
		for _, uuid := range b.GPUs {
			sum := slice.Size{Compute: onGPU[uuid].Compute + taken.Compute, Memory: onGPU[uuid].Memory + taken.Memory}
			onGPU[uuid] = sum
			if sum.Compute > slice.Whole || sum.Memory > fleet.GPU(uuid).Memory {
				return fmt.Errorf("%s is overbooked", uuid)
			}
		}
		if onHost[gpu.Node] > ParkMemory {
			return fmt.Errorf("the host memory beside %s is overbooked", gpu.UUID)
		}
	}
	return nil
}

func sights(fleet *overview.Fleet) map[string]bool {
	seen := map[string]bool{}
	for _, replica := range fleet.Replicas {
		switch {
		case replica.State == overview.Parked && replica.Booking.ParksByPath:
			seen[parkedByPath] = true
		case replica.State == overview.Parked:
			seen[parkedByCheckpoint] = true
		}
	}
	for _, f := range fleet.Functions {
		name, parks := f.Deployment.Service, (*f.Deployment.Annotations)[slice.KeyParkAfter] != ""
		says := func(words string) bool { return strings.Contains(f.Message, words) }
		switch {
		case name == greedy.name && f.State == function.Waiting:
			seen[roomShort] = true
		case name == watched.name && f.State == function.ScaledToZero:
			seen[watchedAtZero] = true
		case f.State == function.Stopped && !parks && says(function.StoppedFor("")):
			seen[stoppedForRoom] = true
		case says(function.StoppedForHostMemory), says(function.NotParkedForHostMemory):
			seen[stoppedForHost] = true
		}
	}
	return seen
}
