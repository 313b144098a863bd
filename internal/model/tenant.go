package model

import "github.com/faas-slice/faas-slice/internal/model/function"

// Tenant is a replica as its GPU's enforcer sees it: which replica it is, and what it is entitled to. A replica on
// several GPUs is a tenant of each one's enforcer.
type Tenant struct {
	// Function is the function that the replica belongs to.
	Function function.Ref
	// Name is the replica's name.
	Name string
	// Booking is the replica's part of the GPU. Its Compute is the share of GPU time that the gate guarantees a
	// temporal replica.
	Booking Booking
	// Parking is the parking state that the enforcer is to bring the replica into.
	Parking Parking
	// Server is where to call a tenant whose Booking has ParksByPath.
	Server ParkingServer
	// Unreachable is why the back end cannot see or act on the tenant's processes, with the fix. It is normally empty.
	// The enforcer never pauses an unreachable tenant, and parks it only by path. The field may be set after the tenant
	// has appeared.
	Unreachable string
}

// ParkingServer is a replica's HTTP server, which parks and wakes itself when it gets a POST.
type ParkingServer struct {
	// Address is the server's host:port.
	Address string
	// ParkPath and WakePath each begin with a slash, and may have a query.
	ParkPath, WakePath string
}
