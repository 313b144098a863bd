package control

import (
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Target tells a router how to treat a function's calls, and which of the replicas take them. Every provider in a cluster
// works this out for its own router, whether or not it leads. GPUModel names the model of GPU that a replica runs on.
func Target(
	f *Function, status function.Status, replicas []model.Replica, gpuModel func(*model.Replica) string, limits function.Limits,
) model.Target {
	var ready, lastSeenReady []model.Endpoint
	for i := range replicas {
		r := &replicas[i]
		endpoint := model.Endpoint{ID: r.ID, Name: r.Name, Address: r.Address}
		if len(f.Speeds) > 0 {
			endpoint.ProfiledRate = f.Speeds.Predict(gpuModel(r), r.Booking).Rate
		}
		switch {
		case r.Phase == model.Ready:
			endpoint.GivesWay = r.Booking != nil && (r.Booking.Parkable || f.givesWay())
			endpoint.Parked = r.Parking.State != model.Awake
			ready = append(ready, endpoint)
		case r.LastSeenReady && r.Parking.State == model.Awake:
			endpoint.NodeMayBeLost = true
			lastSeenReady = append(lastSeenReady, endpoint)
		}
	}
	target := model.Target{CallSettings: f.calls(limits), Status: status, ModelName: f.modelName(), Endpoints: ready}
	// A control plane that was away may have marked every node as lost, while the replicas there are sound.
	if len(ready) == 0 {
		target.Endpoints = lastSeenReady
	}
	return target
}
