package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// maxNames is how many members and dependencies one group may list in all.
const maxNames = 2000

// AdmitFunction refuses a function whose faas-slice/calls annotation would close a cycle of dependencies. A cycle that
// exists without this function's annotation is no reason to refuse the function.
func AdmitFunction(f *function.Function, stored []v1.FunctionGroup, calls Calls) error {
	others := maps.Clone(calls)
	delete(others, f.Ref)
	return Resolve(stored, others).CheckCalls(f)
}

// CheckCalls refuses a function if one of its dependencies leads back to the function, directly or not.
func (s Set) CheckCalls(f *function.Function) error {
	return s.checkCycle(function.KeyCalls, f.Ref, f.Dependencies)
}

// Admit refuses a FunctionGroup that is malformed, or that would close a cycle together with the stored groups and the
// functions' annotations.
func Admit(object v1.FunctionGroup, stored []v1.FunctionGroup, calls Calls) error {
	if err := Check(object); err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(stored), func(other v1.FunctionGroup) bool {
		return RefOf(&other) == RefOf(&object)
	})
	s := Resolve(append(others, object), calls)
	for _, member := range object.Spec.Members {
		caller := function.Ref{Name: member.Name, Namespace: object.Namespace}
		if err := s.checkCycle("spec.members", caller, member.Dependencies); err != nil {
			return err
		}
	}
	return nil
}

// Check refuses a FunctionGroup that is malformed.
func Check(object v1.FunctionGroup) error {
	if len(object.Spec.Members) == 0 {
		return refusal.Invalid("spec.members: it is empty; list the functions, like [{name: decode, dependencies: [detect]}]")
	}
	names := 0
	for _, member := range object.Spec.Members {
		err := function.CheckName("spec.members.name", member.Name)
		for _, name := range member.Dependencies {
			err = cmp.Or(err, function.CheckName("spec.members.dependencies", name))
		}
		if err != nil {
			return err
		}
		names += 1 + len(member.Dependencies)
	}
	if names > maxNames {
		return refusal.Invalid("spec.members: it lists %d members and dependencies, more than the limit of %d; split the group",
			names, maxNames)
	}
	return nil
}

// checkCycle searches breadth first for a path from the dependencies back to their caller. If it finds one, it returns
// a refusal that names the request's field and spells out the shortest cycle.
func (s Set) checkCycle(field string, caller function.Ref, dependencies []string) error {
	reachedFrom := map[function.Ref]function.Ref{}
	var queue []function.Ref
	reach := func(ref, before function.Ref) {
		if _, reached := reachedFrom[ref]; !reached {
			reachedFrom[ref] = before
			queue = append(queue, ref)
		}
	}
	for _, name := range dependencies {
		reach(function.Ref{Name: name, Namespace: caller.Namespace}, caller)
	}
	for ; len(queue) > 0 && queue[0] != caller; queue = queue[1:] {
		for _, called := range s.calls[queue[0]] {
			reach(called, queue[0])
		}
	}
	if len(queue) == 0 {
		return nil
	}
	cycle := []string{caller.Name}
	for ref := reachedFrom[caller]; ref != caller; ref = reachedFrom[ref] {
		cycle = append(cycle, ref.Name)
	}
	cycle = append(cycle, caller.Name)
	slices.Reverse(cycle)
	return refusal.Invalid("%s: it would make a cycle, %s; remove one of these dependencies", field, formatCycle(cycle))
}

// NotFound returns the refusal for deleting a group that no user has declared.
func NotFound(ref function.Ref) error {
	return refusal.NotFound("no group %q is declared in namespace %q; one that follows from %s goes with that annotation",
		ref.Name, ref.Namespace, function.KeyCalls)
}
