package routing_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func (r *rig) upgraded() *routing.Lease {
	lease := r.lease()
	lease.ChunkReceived()
	lease.Upgraded()
	return lease
}

func TestSilentConnectionCountsAsEndedAtItsLastMessage(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		r.park(false)
		expect := func(wait time.Duration, want string) {
			r.Helper()
			time.Sleep(wait)
			l := r.Load(ref)
			got := fmt.Sprintf("%d of %d silent, longest %s, quiet %s, idle %s", l.Silent, l.Inflight, l.LongestCall, l.Quiet, l.Idle["a"])
			if got != want {
				r.Errorf("%s, and not %s", got, want)
			}
		}
		socket := r.upgraded()
		expect(29*time.Second, "0 of 1 silent, longest 29s, quiet 0s, idle 0s")
		expect(time.Second, "1 of 1 silent, longest 0s, quiet 30s, idle 30s")
		socket.MessageSeen()
		expect(time.Second, "0 of 1 silent, longest 31s, quiet 0s, idle 0s")
		expect(39*time.Second, "1 of 1 silent, longest 0s, quiet 40s, idle 40s")

		call := r.lease()
		expect(time.Second, "1 of 2 silent, longest 1s, quiet 0s, idle 0s")
		call.End(routing.Answered)
		expect(2*time.Second, "1 of 1 silent, longest 0s, quiet 2s, idle 2s")
		if socket.Eviction().Err() != nil {
			r.Error("it was evicted from a replica that is not withdrawn")
		}
		socket.End(routing.Answered)
		expect(time.Second, "0 of 0 silent, longest 0s, quiet 3s, idle 3s")

		active := r.upgraded()
		time.Sleep(5 * time.Second)
		active.End(routing.Answered)
		expect(time.Second, "0 of 0 silent, longest 0s, quiet 1s, idle 1s")
	})
}

func TestConnectionOfAWithdrawnReplicaIsEvictedOnceItIsSilent(t *testing.T) {
	for _, c := range []struct {
		parkAfter, silentAfter time.Duration
		withdraw               func(*rig)
		reason                 string
	}{
		{5 * time.Second, 5 * time.Second, func(r *rig) { r.park(true) }, "room on the GPU"},
		{time.Hour, 30 * time.Second, func(r *rig) { r.set(function.Ready, "b") }, "out of service"},
		{0, 30 * time.Second, func(r *rig) { r.Remove(ref) }, "out of service"},
	} {
		inRig(t, 0, "a", func(r *rig) {
			r.target.ParkAfter = c.parkAfter
			r.Set(ref, r.target)
			silent, active, late := r.upgraded(), r.upgraded(), r.lease()
			time.Sleep(time.Minute)
			active.MessageSeen()
			c.withdraw(r)
			if cause := context.Cause(silent.Eviction()); !strings.Contains(fmt.Sprint(cause), c.reason) {
				r.Errorf("the silent one got %v", cause)
			}
			for range 100 {
				time.Sleep(time.Second)
				active.MessageSeen()
			}
			awaitEviction := func(lease *routing.Lease) {
				start := time.Now()
				<-lease.Eviction().Done()
				if time.Since(start) != c.silentAfter {
					r.Errorf("evicted after %s, and not after %s", time.Since(start), c.silentAfter)
				}
			}
			awaitEviction(active)
			late.Upgraded()
			awaitEviction(late)
		})
	}
}
