package controller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// mostReservations is into how many equal reservations a node's limit is divided. A node with little free memory gets
	// those that fit, and a preemption takes only those that it needs. Each takes one of the node's pod slots.
	mostReservations = 8
	// smallestReservation leaves a reservation's own process ample room under its memory limit.
	smallestReservation = 256 * slice.MiB
	// keepSurplusFor is how long a reservation outlasts the need for it, since stopped replicas tend to come back.
	keepSurplusFor = 20 * time.Second
	// reserveAgainAfter is how long a node gets no new reservation after one has failed.
	reserveAgainAfter = 10 * time.Second
)

// reservationFailure is why a node's last reservation could not be created, or has ended.
type reservationFailure struct {
	reason  string
	retryAt time.Time
}

// reservationWrites bring each node's reservations to what its replicas could park, within the node's limit.
func (c *controller) reservationWrites(o *observation) (writes []control.Write) {
	surplusSince := map[string]time.Time{}
	for name, b := range o.budgets {
		if b.wanted() == 0 && len(b.reservations) == 0 {
			continue
		}
		writes = append(writes, c.clearEndedReservations(o, name, b)...)
		missing, surplus := b.compare(name)
		if len(missing) > 0 && c.mayReserve(o, name, b) {
			writes = append(writes, c.reserveWrite(o.passClock, b, missing))
		}
		if len(surplus) == 0 {
			continue
		}
		surplusSince[name] = cmp.Or(c.surplusSince[name], o.now)
		if left := surplusSince[name].Add(keepSurplusFor).Sub(o.now); left > 0 {
			c.loop.PassAgainIn(left)
			continue
		}
		for _, pod := range surplus {
			writes = append(writes, c.releaseWrite(pod))
		}
	}
	c.surplusSince = surplusSince

	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.reservationFailures, func(name string, _ reservationFailure) bool {
		return o.budgets[name] == nil || o.budgets[name].wanted() == 0
	})
	return writes
}

// division gives the size of the node's reservations, and how many of them make up its limit.
func (b *nodeBudget) division() (size slice.Bytes, count int) {
	if b.limit == 0 {
		return 0, 0
	}
	count = mostReservations
	for count > 1 && b.limit/slice.Bytes(count) < smallestReservation {
		count /= 2
	}
	return b.limit / slice.Bytes(count), count
}

// compare names the reservations that the node lacks, and lists those that it can do without.
func (b *nodeBudget) compare(node string) (missing []string, surplus []*corev1.Pod) {
	size, count := b.division()
	// extra is how many more reservations of the right size the node has than it needs.
	extra := 0
	if b.wanted() > 0 {
		extra = -int((b.wanted() + size - 1) / size)
	}
	free := make([]string, count)
	for i := range free {
		free[i] = kubeobject.ReservationName(node, size, i)
	}
	rightSize := map[string]bool{}
	for _, pod := range b.reservations {
		if i := slices.Index(free, pod.Name); i >= 0 {
			free, rightSize[pod.Name] = slices.Delete(free, i, i+1), true
			if !isEnding(pod) {
				extra++
			}
		}
	}
	missing = free[:min(max(-extra, 0), len(free))]

	// Reservations of another size are left from an earlier limit. They stay until those of the right size can take over.
	spare := b.reserved - max(b.wanted(), b.reliedOn())
	for _, pod := range slices.SortedFunc(slices.Values(b.reservations), leastUsefulFirst) {
		_, holds := kubeobject.ReservedBy(pod)
		if isEnding(pod) || rightSize[pod.Name] && extra <= 0 || isBound(pod) && holds > spare {
			continue
		}
		surplus = append(surplus, pod)
		if rightSize[pod.Name] {
			extra--
		}
		if isBound(pod) {
			spare -= holds
		}
	}
	return missing, surplus
}

// leastUsefulFirst orders reservations that are not bound before those that are, and otherwise from the last name.
func leastUsefulFirst(a, b *corev1.Pod) int {
	return cmp.Or(cmp.Compare(a.Spec.NodeName, b.Spec.NodeName), cmp.Compare(b.Name, a.Name))
}

// clearEndedReservations removes the reservations that have failed. It also cuts short the grace period of those that are
// being deleted, once no parked replica relies on them, so that a pod which has preempted them waits no longer than it must.
func (c *controller) clearEndedReservations(o *observation, node string, b *nodeBudget) (writes []control.Write) {
	for _, pod := range b.reservations {
		switch {
		case pod.DeletionTimestamp == nil && kubeobject.Terminal(pod):
			c.reservationFailed(node, "the node has ended a reservation: "+cmp.Or(pod.Status.Message, pod.Status.Reason), o.now)
		case pod.DeletionTimestamp != nil && b.reliedOn() <= b.reserved:
		default:
			continue
		}
		writes = append(writes, c.releaseWrite(pod, client.GracePeriodSeconds(0)))
	}
	return writes
}

func (c *controller) releaseWrite(pod *corev1.Pod, options ...client.DeleteOption) control.Write {
	return control.Write{Kind: "delete_reservation", Key: keyOf(pod), Do: func(ctx context.Context) error {
		return ignoreStale(c.Client.Delete(ctx, pod.DeepCopy(), append(options, client.Preconditions{UID: &pod.UID})...))
	}}
}

// mayReserve tells whether it is worth creating a reservation for the node now.
func (c *controller) mayReserve(o *observation, node string, b *nodeBudget) bool {
	if left := c.reservationFailure(node).retryAt.Sub(o.now); left > 0 {
		c.loop.PassAgainIn(left)
		return false
	}
	return c.Parking.Template.Image != "" && kubeobject.WhyNoNewPods(b.node) == ""
}

// reserveWrite creates reservations on one node. They count only once the cache shows them as bound, so a create whose
// outcome is open needs no record.
func (c *controller) reserveWrite(clock passClock, b *nodeBudget, names []string) control.Write {
	node := b.node
	size, _ := b.division()
	return control.Write{Kind: "create_reservation", Key: node.Name, Do: func(ctx context.Context) error {
		for _, name := range names {
			err := c.Client.Create(ctx, c.Parking.Template.NewPod(name, node, size))
			if client.IgnoreAlreadyExists(err) == nil {
				continue
			}
			if refused(err) {
				c.reservationFailed(node.Name, "the cluster refuses a reservation: "+err.Error(), clock.clock())
			}
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.reservationFailures[node.Name].retryAt.After(clock.clock()) {
			delete(c.reservationFailures, node.Name)
		}
		return nil
	}}
}

func (c *controller) reservationFailed(node, reason string, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reservationFailures[node] = reservationFailure{reason: truncate(reason, maxMessageBytes), retryAt: now.Add(reserveAgainAfter)}
}

// reservationFailure returns the zero value for a node on which nothing is known to keep reservations from being made.
func (c *controller) reservationFailure(node string) reservationFailure {
	if c.Parking.Template.Image == "" {
		return reservationFailure{reason: "the provider has no pod to take a reservation's image from (--pod-name)"}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reservationFailures[node]
}
