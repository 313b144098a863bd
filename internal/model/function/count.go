package function

import (
	"fmt"
	"time"
)

// manualFloorDuration is how long the autoscaler may not go below a replica count that was set by hand.
const manualFloorDuration = 5 * time.Minute

// Count is the number of replicas that a function should have, and how that number came about.
type Count struct {
	Replicas int `json:"replicas"`
	// Reason says why the count last changed, for a person to read. It is empty for the count that the function was
	// deployed with.
	Reason string `json:"reason,omitempty"`
	// Prewarmed says that the function was prewarmed for a function that depends on it, and has had no call of its own
	// since.
	Prewarmed bool `json:"ahead,omitempty"`
	// ScaledDown says that the last change was the autoscaler's, and lowered the count.
	ScaledDown bool `json:"scaledDown,omitempty"`
	// Floor is the count that was last set by hand, below which the autoscaler does not go for a while.
	Floor int `json:"floor,omitempty"`
	// FloorSince is when Floor was set.
	FloorSince time.Time `json:"floorSince,omitzero"`
}

// ByHand returns the Count for a number of replicas that someone other than the autoscaler has set.
func ByHand(replicas int, now time.Time) Count {
	since := now.UTC().Truncate(time.Millisecond)
	return Count{Replicas: replicas, Reason: "it was set by hand", Floor: replicas, FloorSince: since}
}

// To returns c with a new number of replicas and its reason. It clears ScaledDown, and keeps the other fields.
func (c Count) To(replicas int, reason string) Count {
	c.Replicas, c.Reason, c.ScaledDown = replicas, reason, false
	return c
}

// Woken returns the count after a call arrives: the function's minimum if c is zero replicas, and otherwise c.
func (f *Function) Woken(c Count) Count {
	if c.Replicas > 0 {
		return c
	}
	return Count{Replicas: f.Scaling.Min, Reason: "a call woke it"}
}

// HasFloor reports whether a count that was set by hand is still recent enough to act as the autoscaler's minimum.
func (c Count) HasFloor(now time.Time) bool {
	return c.Floor > 0 && now.Sub(c.FloorSince) < manualFloorDuration
}

// countAfterUpdate returns the count once f has replaced a deployment with oldLabels. If the update changed the minimum
// or the maximum, the count is clamped to the new range. A function at zero replicas stays there.
func (f *Function) countAfterUpdate(c Count, oldLabels map[string]string) Count {
	labels := *f.Deployment.Labels
	if c.Replicas == 0 || oldLabels[LabelMin] == labels[LabelMin] && oldLabels[LabelMax] == labels[LabelMax] {
		return c
	}
	if c.Floor < f.Scaling.Min || c.Floor > f.Scaling.Max {
		c.Floor, c.FloorSince = 0, time.Time{}
	}
	if clamped := min(max(c.Replicas, f.Scaling.Min), f.Scaling.Max); clamped != c.Replicas {
		return c.To(clamped, f.Scaling.RangeReason())
	}
	return c
}

// Extra returns how many of c's replicas are above the function's minimum.
func (f *Function) Extra(c Count) int { return max(c.Replicas-f.Scaling.Min, 0) }

// RangeReason returns the Count.Reason for a count that follows from the minimum and the maximum alone.
func (s Scaling) RangeReason() string {
	return fmt.Sprintf("its minimum is %d and its maximum %d", s.Min, s.Max)
}
