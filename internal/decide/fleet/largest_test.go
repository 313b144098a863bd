package fleet

import (
	"testing"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestReplicaOnUnequalCardsIsToldOfTheLargest(t *testing.T) {
	gpus := []model.GPU{
		{UUID: "a", Memory: 22 * slice.GiB, TotalMemory: 23 * slice.GiB},
		{UUID: "b", Memory: 23 * slice.GiB, TotalMemory: 24 * slice.GiB},
	}
	version := Version{Revision: "r", Slice: &slice.Ask{Count: 2, Request: slice.Whole, Limit: slice.Whole, Partition: slice.Whole, Mode: slice.Temporal}}
	plan := Step(Snapshot{GPUs: gpus, Functions: []Function{{Version: version, Replicas: 1}}})
	if len(plan.Start) != 1 || plan.Start[0].GPU.UUID != "b" || plan.Start[0].Booking.Memory != 22*slice.GiB {
		t.Errorf("the plan starts %+v", plan.Start)
	}
}
