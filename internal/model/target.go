package model

import "github.com/faas-slice/faas-slice/internal/model/function"

// Endpoint is a ready replica.
type Endpoint struct {
	// ID tells a replica from an earlier one of the same name.
	ID, Name string
	// Address is host:port.
	Address string
	// Doubtful says that its node may be lost. Calls try it, and wait as if there were no replica.
	Doubtful bool
	// Parks says that it may be parked. While it is Parked it gets no call, keeps its record, and calls wait for it.
	Parks, Parked bool
	// Profiled, where set, is the calls a second that it is expected to serve until it has shown its own rate.
	Profiled float64
}

// Target is what a back end knows about a function.
type Target struct {
	function.Calls
	Endpoints []Endpoint
	// Status tells a call that finds no replica whether to wait, and why it was refused.
	Status function.Status
	// Refusal, where set, is the answer to every call.
	Refusal error
	// ModelName is the name by which OpenAI clients call it.
	ModelName function.ModelName
}
