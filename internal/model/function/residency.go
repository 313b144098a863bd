package function

import "time"

// Place is where a function's model is.
type Place string

// The places of a model, from the one that answers soonest.
const (
	// PlaceGPU means that a replica is on its GPU, or on its way there.
	PlaceGPU Place = "gpu"
	// PlaceParked means that every replica is parked in host memory.
	PlaceParked Place = "parked"
	// PlaceStopped means that the function has no replica, so its next call loads it.
	PlaceStopped Place = "stopped"
)

// GivesWay tells whether the function's replicas may be parked or stopped for another function that needs their room.
// A function with a slice that does not give way is pinned.
func (f *Function) GivesWay() bool {
	return f.Slice != nil && (f.Slice.ParkAfter > 0 || f.Scaling.Zero && f.Scaling.Type != HPA)
}

// Residency is what is remembered of a function that gives way, beyond the life of its replicas and of the provider.
type Residency struct {
	// Revision is the wanted revision for which Unloaded, PreviousUnloaded, Why, Crashed and ParkError were recorded.
	Revision string `json:"revision,omitempty"`
	// Unloaded says that a replica was stopped to give way, or that the function was scaled to zero.
	// The missing replicas are then started only once somebody asks for them.
	Unloaded bool `json:"unloaded,omitempty"`
	// PreviousUnloaded says that a replica of the previous version was stopped to give way. If the wanted version finds
	// no room, the previous one is then started again only once somebody asks for it.
	PreviousUnloaded bool `json:"previousUnloaded,omitempty"`
	// ScaledAt is the time of the last scaling by hand that has been answered with a ready replica.
	ScaledAt time.Time `json:"scaledAt,omitzero"`
	// Why says why the replica was stopped, for the status. It is empty for a function that was scaled to zero.
	Why string `json:"why,omitempty"`
	// Crashed says that the replica was failing when it was stopped.
	Crashed bool `json:"crashed,omitempty"`
	// ParkError, where set, says why the function's park or wake path failed at ParkFailedAt. For a while after that, its
	// replicas are stopped in place of parking.
	ParkError    string    `json:"parkError,omitempty"`
	ParkFailedAt time.Time `json:"parkFailedAt,omitzero"`
	// InUse says that the function was being called. After a restart, such functions come back first.
	InUse bool `json:"inUse,omitempty"`
	// LoadTook and WakeTook are how long the function's last start and last wake took, or 0 where there has been none.
	LoadTook time.Duration `json:"loadTook,omitempty"`
	WakeTook time.Duration `json:"wakeTook,omitempty"`
}
