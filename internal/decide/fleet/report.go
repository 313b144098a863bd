package fleet

import (
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// report is phase 8 of Step. It collects what the earlier phases have decided into a Plan, and changes nothing.
func report(s Snapshot, functions, deleted []*functionState, ledger *placement.Ledger) Plan {
	plan := Plan{
		Statuses: make(map[function.Ref]function.Status, len(functions)),
		Failing:  map[function.Ref]string{},
		Usage:    ledger.Usage(),
	}
	for _, f := range deleted {
		plan.Stop = appendStops(plan.Stop, f)
	}
	nameOwners := modelNameOwners(s.Functions)
	for _, f := range functions {
		ref := f.spec.Ref
		plan.Start = append(plan.Start, f.actions.start...)
		plan.Stop = appendStops(plan.Stop, f)
		plan.Change = appendChanges(plan.Change, f, s.Replicas[ref])
		if f.actions.stoppedFor != "" {
			plan.Failing[ref] = f.actions.stoppedFor
		}
		if f.isTemporaryCopy() && s.Now.After(f.spec.Expiry) {
			plan.Expired = append(plan.Expired, ref)
		}

		summary := summarize(f, ledger)
		plan.Statuses[ref] = statusOf(f, &summary, ledger, nameOwners)
		plan.DependsOnTime = plan.DependsOnTime || f.update.failing || f.isTemporaryCopy() || statusDependsOnTime(f, &summary)
	}
	return plan
}

func appendStops(stops []Stop, f *functionState) []Stop {
	for i := range f.actions.stop {
		stops = append(stops, Stop{Function: f.spec.Ref, Name: f.actions.stop[i].Name})
	}
	return stops
}

// appendChanges adds a Change for each temporal replica that stays, and whose booking or parking state should differ
// from the stored one. The stored replicas are the snapshot's, in the same order as the function's view of them.
func appendChanges(changes []Change, f *functionState, stored []model.Replica) []Change {
	for i := range stored {
		before, after := &stored[i], &f.replicas.all[i]
		if before.Booking == nil || before.Booking.Mode != slice.Temporal || !isActive(before) || f.actions.stops(before) {
			continue
		}
		// A booking's Parked is never stored, as it follows from the parking state.
		change := Change{Function: f.spec.Ref, Name: before.Name, Booking: asAwake(after.Booking), Parking: after.Parking}
		wakes := before.Parking.State == model.Parked && after.Parking.State == model.Waking
		change.Grows = wakes || after.Booking.Compute > before.Booking.Compute
		if after.Parking == before.Parking {
			// No phase has decided on the parking, so it moves on by what the routers and the node report.
			change.Parking = before.Advance(f.now, f.spec.DrainLimit)
		}
		if !change.Booking.Equal(*before.Booking) || change.Parking != before.Parking {
			changes = append(changes, change)
		}
	}
	return changes
}

// modelNameOwners gives, for each OpenAI model name, the function that gets its calls: the oldest that asks for it.
func modelNameOwners(functions []Function) map[string]function.ModelName {
	owners := map[string]function.ModelName{}
	for i := range functions {
		name := functions[i].ModelName
		if name.Model == "" {
			continue
		}
		if owner, taken := owners[name.Model]; !taken || name.Compare(owner) < 0 {
			owners[name.Model] = name
		}
	}
	return owners
}
