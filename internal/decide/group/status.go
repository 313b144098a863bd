package group

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Objects returns every group as it should be stored, with its current status, sorted by name. statuses has the status
// of each deployed function. If nothing has changed for a group, its status equals the stored status, so the caller can
// skip the write.
func (s Set) Objects(now time.Time, statuses map[function.Ref]function.Status) []v1.FunctionGroup {
	objects := make([]v1.FunctionGroup, len(s.groups))
	for i, g := range s.groups {
		objects[i] = g.object
		objects[i].Status = g.status(metav1.NewTime(now.UTC().Truncate(time.Second)), statuses)
	}
	slices.SortFunc(objects, ByName)
	return objects
}

func (g *group) status(now metav1.Time, statuses map[function.Ref]function.Status) v1.FunctionGroupStatus {
	stored := g.object.Status
	next := v1.FunctionGroupStatus{
		Order: string(g.order), OrderedAt: stored.OrderedAt, Conditions: slices.Clone(stored.Conditions),
	}
	var missing []string
	for i, name := range g.sorted {
		status, deployed := statuses[g.ref(name)]
		if !deployed {
			missing = append(missing, name)
		}
		next.Members = append(next.Members, v1.OrderedMember{
			Name: name, Index: int32(i + 1), RunningReplicas: int32(status.Ready),
		})
		next.RunningReplicas += int32(status.Ready)
	}
	sameName := func(a, b v1.OrderedMember) bool { return a.Name == b.Name }
	if stored.Order != next.Order || !slices.EqualFunc(stored.Members, next.Members, sameName) {
		next.OrderedAt = now
	}

	setCondition := func(kind string, ok bool, reason, problem string) {
		c := metav1.Condition{
			Type: kind, Status: metav1.ConditionTrue, Reason: kind,
			ObservedGeneration: g.object.Generation, LastTransitionTime: now,
		}
		if !ok {
			c.Status = metav1.ConditionFalse
			c.Reason = reason
			c.Message = fmt.Sprintf("%.2000s", problem)
		}
		meta.SetStatusCondition(&next.Conditions, c)
	}
	setCondition(v1.ConditionAcyclic, g.cycle == nil, "Cycle",
		"the members keep the order in which they are listed, as they make a cycle: "+formatCycle(g.cycle))
	setCondition(v1.ConditionDeployed, missing == nil, "NotDeployed", "not deployed yet: "+strings.Join(missing, ", "))
	warning := OrderWarning(g.object.Spec)
	setCondition(v1.ConditionOrderKnown, warning == "", "UnknownOrder", warning)
	return next
}

// OrderWarning returns a warning if the spec names an unknown order, for which KahnSort is used. Otherwise it returns
// "".
func OrderWarning(spec v1.FunctionGroupSpec) string {
	if _, known := parseOrder(spec.Order); known {
		return ""
	}
	return fmt.Sprintf("spec.order: %.80q is not an order, so %s is used; the orders are %v", spec.Order, KahnSort, orders)
}

// Notes returns the sentences about a function's dependencies that belong in the function's own status: which
// dependencies are not deployed, and whether its group has a cycle.
func (s Set) Notes(ref function.Ref, deployed func(function.Ref) bool) (notes []string) {
	var missing []string
	for _, called := range s.calls[ref] {
		if !deployed(called) {
			missing = append(missing, called.Name)
		}
	}
	if missing != nil {
		notes = append(notes, "it depends on what is not deployed: "+strings.Join(missing, ", "))
	}
	if place := s.places[ref]; place.cycle != nil {
		notes = append(notes, fmt.Sprintf("its group %s has a cycle: %.500s", place.Group.Name, formatCycle(place.cycle)))
	}
	return notes
}
