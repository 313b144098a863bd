package model

import "github.com/faas-slice/faas-slice/internal/model/function"

// Tenant is a replica on a GPU, and what it may have.
type Tenant struct {
	Function function.Ref
	Name     string
	// Booking's Compute is the request that the gate goes by.
	Booking Booking
	Parking Parking
	// Unreachable, where set, is why the back end cannot see or act on the tenant's processes, with the cure.
	// The enforcer neither gates nor parks such a tenant. It may be set after the tenant has appeared.
	Unreachable string
}
