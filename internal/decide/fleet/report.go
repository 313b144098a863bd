package fleet

import (
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// report is phase 8 of Step. It collects what the earlier phases have decided into a Plan, and brings each residency up to date.
func report(s Snapshot, functions, deleted []*functionState, ledger *placement.Ledger) Plan {
	plan := Plan{
		Statuses: make(map[function.Ref]function.Status, len(functions)),
		Failing:  map[function.Ref]Failure{},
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
		if f.actions.stoppedFor != (Failure{}) {
			plan.Failing[ref] = f.actions.stoppedFor
		}
		if f.isTemporaryCopy() && s.Now.After(f.spec.Expiry) {
			plan.Expired = append(plan.Expired, ref)
		}

		summary := summarize(f, ledger)
		updateResidency(f, &summary)
		plan.Statuses[ref] = statusOf(f, &summary, ledger, nameOwners)
		plan.DependsOnTime = plan.DependsOnTime || f.update.failing || f.isTemporaryCopy() || statusDependsOnTime(f, &summary)
	}
	return plan
}

func appendStops(stops []Stop, f *functionState) []Stop {
	for i := range f.actions.stop {
		replica := &f.actions.stop[i]
		stops = append(stops, Stop{Function: f.spec.Ref, Name: replica.Name, ScaledDown: replica.ScaledDown})
	}
	return stops
}

// appendChanges adds a Change for each replica that stays, and whose booking or parking state should differ
// from the stored one. The stored replicas are the snapshot's, in the same order as the function's view of them.
func appendChanges(changes []Change, f *functionState, stored []model.Replica) []Change {
	for i := range stored {
		before, after := &stored[i], &f.replicas.all[i]
		if before.Booking == nil || !isActive(before) || f.actions.stops(before) {
			continue
		}
		// A resize is the only change of a booking that is stored. The rest follows from the parking state.
		change := Change{Function: f.spec.Ref, Name: before.Name, Booking: *before.Booking, Parking: after.Parking}
		change.Booking.Compute, change.Booking.Limit = after.Booking.Compute, after.Booking.Limit
		wakes := before.Parking.State == model.Parked && after.Parking.State == model.Waking
		change.Grows = wakes || after.Booking.Compute > before.Booking.Compute
		if after.Parking == before.Parking {
			// No phase has decided on the parking, so it moves on by what the node reports.
			change.Parking = before.Advance(f.now)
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
		for _, name := range functions[i].ModelNames {
			if owner, taken := owners[name.Model]; !taken || name.Compare(owner) < 0 {
				owners[name.Model] = name
			}
		}
	}
	return owners
}
