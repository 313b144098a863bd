package function

import (
	"fmt"
	"time"
)

// floorFor is how long a count that was set by hand keeps the scaler from going below it.
const floorFor = 5 * time.Minute

// Count is a function's count of replicas, and how it came about.
type Count struct {
	Replicas int `json:"replicas"`
	// Reason is empty for the count that the function was deployed with.
	Reason string `json:"reason,omitempty"`
	// Ahead says that it was woken for a function that depends on it, and has had no call of its own since.
	Ahead bool `json:"ahead,omitempty"`
	// Floor was set by hand at FloorSince.
	Floor      int       `json:"floor,omitempty"`
	FloorSince time.Time `json:"floorSince,omitzero"`
}

// ByHand gives the count that someone other than the scaler has set.
func ByHand(replicas int, now time.Time) Count {
	return Count{Replicas: replicas, Reason: "it was set by hand", Floor: replicas, FloorSince: now.UTC().Truncate(time.Millisecond)}
}

// To gives the count after a change that keeps the floor.
func (c Count) To(replicas int, reason string) Count {
	c.Replicas, c.Reason = replicas, reason
	return c
}

// Woken gives the count of a function that is called while it has this one.
func (f *Function) Woken(c Count) Count {
	if c.Replicas > 0 {
		return c
	}
	return Count{Replicas: f.Scaling.Min, Reason: "a call woke it"}
}

// HasFloor tells whether a count that was set by hand still holds.
func (c Count) HasFloor(now time.Time) bool { return c.Floor > 0 && now.Sub(c.FloorSince) < floorFor }

// updated keeps the count, within the range where the update has changed that.
func (f *Function) updated(c Count, oldLabels map[string]string) Count {
	labels := *f.Deployment.Labels
	if c.Replicas == 0 || oldLabels[LabelMin] == labels[LabelMin] && oldLabels[LabelMax] == labels[LabelMax] {
		return c
	}
	if c.Floor < f.Scaling.Min || c.Floor > f.Scaling.Max {
		c.Floor, c.FloorSince = 0, time.Time{}
	}
	if within := min(max(c.Replicas, f.Scaling.Min), f.Scaling.Max); within != c.Replicas {
		return c.To(within, f.Scaling.Range())
	}
	return c
}

// Extra counts the replicas beyond the function's minimum.
func (f *Function) Extra(c Count) int { return max(c.Replicas-f.Scaling.Min, 0) }

// Range is the reason for a count that only the minimum and maximum explain.
func (s Scaling) Range() string {
	return fmt.Sprintf("its minimum is %d and its maximum %d", s.Min, s.Max)
}
