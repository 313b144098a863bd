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

// Objects gives every group as it should be stored, by name. Statuses has each deployed function's.
// A status that says nothing new equals the stored one.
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
	was := g.object.Status
	next := v1.FunctionGroupStatus{Order: string(g.order), OrderedAt: was.OrderedAt, Conditions: slices.Clone(was.Conditions)}
	var missing []string
	for i, name := range g.line {
		status, deployed := statuses[g.ref(name)]
		if !deployed {
			missing = append(missing, name)
		}
		next.Members = append(next.Members, v1.OrderedMember{Name: name, Index: int32(i + 1), RunningReplicas: int32(status.Ready)})
		next.RunningReplicas += int32(status.Ready)
	}
	if was.Order != next.Order || !slices.EqualFunc(was.Members, next.Members, func(a, b v1.OrderedMember) bool { return a.Name == b.Name }) {
		next.OrderedAt = now
	}

	set := func(kind string, well bool, reason, problem string) {
		c := metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, ObservedGeneration: g.object.Generation, LastTransitionTime: now}
		if !well {
			c.Status, c.Reason, c.Message = metav1.ConditionFalse, reason, fmt.Sprintf("%.2000s", problem)
		}
		meta.SetStatusCondition(&next.Conditions, c)
	}
	set(v1.ConditionAcyclic, g.cycle == nil, "Cycle", "the members keep the order in which they are listed, as they make a cycle: "+spell(g.cycle))
	set(v1.ConditionDeployed, missing == nil, "NotDeployed", "not deployed yet: "+strings.Join(missing, ", "))
	warning := OrderWarning(g.object.Spec)
	set(v1.ConditionOrderKnown, warning == "", "UnknownOrder", warning)
	return next
}

// OrderWarning is empty unless KahnSort stands in for the spec's order.
func OrderWarning(spec v1.FunctionGroupSpec) string {
	if _, known := parseOrder(spec.Order); known {
		return ""
	}
	return fmt.Sprintf("spec.order: %.80q is not an order, so %s is used; the orders are %v", spec.Order, KahnSort, orders)
}

// Notes gives what a function's own status says of its group.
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
		notes = append(notes, fmt.Sprintf("its group %s has a cycle: %.500s", place.Group.Name, spell(place.cycle)))
	}
	return notes
}
