package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// mostNames bounds the members and dependencies that one group lists.
const mostNames = 2000

// AdmitFunction refuses a function whose faas-slice/calls would close a cycle. One that is there without it is not its fault.
func AdmitFunction(f *function.Function, stored []v1.FunctionGroup, calls Calls) error {
	others := maps.Clone(calls)
	delete(others, f.Ref)
	return Resolve(stored, others).CheckCalls(f)
}

// CheckCalls refuses a function that some of its own dependencies lead back to.
func (s Set) CheckCalls(f *function.Function) error {
	return s.checkCycle(function.KeyCalls, f.Ref, f.Dependencies)
}

// Admit refuses a FunctionGroup that is malformed, or would close a cycle.
func Admit(object v1.FunctionGroup, stored []v1.FunctionGroup, calls Calls) error {
	if err := Check(object); err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(stored), func(other v1.FunctionGroup) bool { return RefOf(&other) == RefOf(&object) })
	s := Resolve(append(others, object), calls)
	for _, member := range object.Spec.Members {
		if err := s.checkCycle("spec.members", function.Ref{Name: member.Name, Namespace: object.Namespace}, member.Dependencies); err != nil {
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
	if names > mostNames {
		return refusal.Invalid("spec.members: it lists %d members and dependencies, more than the limit of %d; split the group", names, mostNames)
	}
	return nil
}

// checkCycle looks for the shortest way from some dependencies back to their caller.
func (s Set) checkCycle(field string, caller function.Ref, dependencies []string) error {
	from := map[function.Ref]function.Ref{}
	var next []function.Ref
	reach := func(ref, before function.Ref) {
		if _, reached := from[ref]; !reached {
			from[ref], next = before, append(next, ref)
		}
	}
	for _, name := range dependencies {
		reach(function.Ref{Name: name, Namespace: caller.Namespace}, caller)
	}
	for ; len(next) > 0 && next[0] != caller; next = next[1:] {
		for _, called := range s.calls[next[0]] {
			reach(called, next[0])
		}
	}
	if len(next) == 0 {
		return nil
	}
	cycle := []string{caller.Name}
	for ref := from[caller]; ref != caller; ref = from[ref] {
		cycle = append(cycle, ref.Name)
	}
	cycle = append(cycle, caller.Name)
	slices.Reverse(cycle)
	return refusal.Invalid("%s: it would make a cycle, %s; remove one of these dependencies", field, spell(cycle))
}

// NotFound is the refusal for deleting a group that nobody has declared.
func NotFound(ref function.Ref) error {
	return refusal.NotFound("no group %q is declared in namespace %q; one that follows from %s goes with that annotation",
		ref.Name, ref.Namespace, function.KeyCalls)
}
