package group_test

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

func init() { _ = flag.Set("rapid.seed", "1") }

var start = time.Unix(1000, 0)

func ref(name string) function.Ref { return function.Ref{Name: name, Namespace: "ns"} }

// declare reads members such as "a:b,c b:d e".
func declare(name, order, members string) (object v1.FunctionGroup) {
	object.Name, object.Namespace, object.Spec.Order = name, "ns", order
	for member := range strings.FieldsSeq(members) {
		name, called, _ := strings.Cut(member, ":")
		object.Spec.Members = append(object.Spec.Members, v1.GroupMember{Name: name, Dependencies: strings.Fields(strings.ReplaceAll(called, ",", " "))})
	}
	return object
}

func annotate(members string) group.Calls {
	calls := group.Calls{}
	for _, member := range declare("", "", members).Spec.Members {
		calls[ref(member.Name)] = member.Dependencies
	}
	return calls
}

func resolve(calls group.Calls, stored ...v1.FunctionGroup) []v1.FunctionGroup {
	return group.Resolve(stored, calls).Objects(start, nil)
}

func line(object v1.FunctionGroup) (names []string) {
	for _, member := range object.Status.Members {
		names = append(names, member.Name)
	}
	return names
}

func problem(object v1.FunctionGroup, kind string) string {
	return meta.FindStatusCondition(object.Status.Conditions, kind).Message
}

func TestEachOrderLinesUpADiamondWithATail(t *testing.T) {
	for order, want := range map[string]string{
		"": "a lone b c d e", "KahnSort": "a lone b c d e", " kahnsort ": "a lone b c d e", "BubbleSort": "a lone b c d e",
		"TarjanSort": "a b d c e lone", "ReverseKahn": "e d c b lone a", "ReverseTarjan": "lone e c d b a",
		"AlternateKahn": "a e lone d b c", "AlternateTarjan": "a lone b e d c",
	} {
		object := resolve(nil, declare("g", order, "a:b,c b:d c:e d:e e lone"))[0]
		if got := strings.Join(line(object), " "); got != want {
			t.Errorf("%q gives %s, and not %s", order, got, want)
		}
		if warned := strings.Contains(problem(object, v1.ConditionOrderKnown), "BubbleSort"); warned != (order == "BubbleSort") {
			t.Errorf("%q gives %v", order, object.Status.Conditions)
		}
	}
}

func TestOrdersRespectEveryEdgeAndEveryCycleIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.Permutation(strings.Fields("a b c d e f g h i")[:rapid.IntRange(1, 9).Draw(t, "size")]).Draw(t, "names")
		forward, reaches := rapid.Bool().Draw(t, "acyclic"), map[[2]string]bool{}
		var members []string
		for _, caller := range names {
			called := rapid.SliceOfN(rapid.SampledFrom(names), 0, 3).Draw(t, "called")
			called = slices.DeleteFunc(called, func(name string) bool { return forward && name <= caller })
			members = append(members, caller+":"+strings.Join(called, ","))
			for _, name := range called {
				reaches[[2]string{caller, name}] = true
			}
		}
		edges, cyclic := fmt.Sprint(reaches), false
		for _, via := range names {
			for _, from := range names {
				for _, to := range names {
					reaches[[2]string{from, to}] = reaches[[2]string{from, to}] || reaches[[2]string{from, via}] && reaches[[2]string{via, to}]
					cyclic = cyclic || reaches[[2]string{from, from}]
				}
			}
		}

		for _, order := range strings.Fields("KahnSort TarjanSort ReverseKahn ReverseTarjan AlternateKahn AlternateTarjan") {
			declared := declare("g", order, strings.Join(members, " "))
			object := resolve(nil, declared)[0]
			got := line(object)
			if !reflect.DeepEqual(object, resolve(nil, declared)[0]) || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(names))) {
				t.Fatalf("%s gives %v, or not always", order, got)
			}
			_, spelt, found := strings.Cut(problem(object, v1.ConditionAcyclic), "cycle: ")
			if refused := group.Admit(declared, nil, nil) != nil; found != cyclic || refused != cyclic || cyclic && !slices.Equal(got, names) {
				t.Fatalf("%s gives %v and the cycle %q, and is refused: %t", order, got, spelt, refused)
			}
			cycle := strings.Split(spelt, " -> ")
			for i := 1; i < len(cycle); i++ {
				if !strings.Contains(edges, fmt.Sprint(cycle[i-1:i+1])) || cycle[0] != cycle[len(cycle)-1] {
					t.Fatalf("%q is no cycle", spelt)
				}
			}
			for pair, linked := range reaches {
				before := slices.Index(got, pair[0]) < slices.Index(got, pair[1])
				if linked && !cyclic && (strings.HasSuffix(order, "Sort") && !before || strings.HasPrefix(order, "Reverse") && before) {
					t.Fatalf("%s gives %v, though %s leads to %s", order, got, pair[0], pair[1])
				}
			}
		}
	})
}

func TestAnnotationsMakeAGroupUnlessADeclaredOneHasThemAll(t *testing.T) {
	calls := annotate("z:m m:a y:a p:q")
	describe := func(objects []v1.FunctionGroup) (text string) {
		for _, object := range objects {
			text += fmt.Sprint(object.Name, group.Derived(&object), line(object), " ")
		}
		return text
	}
	derived := resolve(calls)
	if got := describe(derived); got != "p.callstrue [p q] y.callstrue [y z m a] " {
		t.Error(got)
	}
	if got := describe(resolve(calls, append(derived, declare("mine", "ReverseKahn", "p q r"))...)); got != "minefalse [q r p] y.callstrue [y z m a] " {
		t.Error(got)
	}
}

func TestStatusChangesOnlyWithWhatItSays(t *testing.T) {
	statuses := map[function.Ref]function.Status{ref("a"): {Ready: 2}}
	after := func(seconds time.Duration, object v1.FunctionGroup) v1.FunctionGroup {
		return group.Resolve([]v1.FunctionGroup{object}, nil).Objects(start.Add(seconds*time.Second), statuses)[0]
	}
	first := after(0, declare("g", "", "a:b"))
	if want := []v1.OrderedMember{{Name: "a", Index: 1, RunningReplicas: 2}, {Name: "b", Index: 2}}; !slices.Equal(first.Status.Members, want) ||
		problem(first, v1.ConditionDeployed) != "not deployed yet: b" || !reflect.DeepEqual(first, after(5, first)) {
		t.Errorf("%+v, and then %+v", first.Status, after(5, first).Status)
	}
	statuses[ref("b")] = function.Status{Ready: 1}
	second := after(10, first)
	if second.Status.RunningReplicas != 3 || !second.Status.OrderedAt.Time.Equal(start) || problem(second, v1.ConditionDeployed) != "" {
		t.Errorf("%+v", second.Status)
	}
	second.Spec.Order = "ReverseKahn"
	if third := after(20, second); third.Status.OrderedAt.Sub(start) != 20*time.Second {
		t.Errorf("%+v", third.Status)
	}
}

func TestFunctionIsRefusedOnlyForACycleOfItsOwnMaking(t *testing.T) {
	stored := []v1.FunctionGroup{declare("g", "", "b:c x:y y:x")}
	for calls, want := range map[string]string{"c:a": "c -> a -> b -> c", "c:c": "c -> c", "c:x": "", "a:c": "", "b:a": "b -> a -> b"} {
		name, called, _ := strings.Cut(calls, ":")
		err := group.AdmitFunction(&function.Function{Ref: ref(name), Dependencies: []string{called}}, stored, annotate("a:b"))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), "cycle, "+want+";") {
			t.Errorf("%s gives %v", calls, err)
		}
	}
}

func TestCallReachesAllThatItsFunctionDependsOn(t *testing.T) {
	quiet := map[string]time.Duration{"top": time.Hour, "a": 0, "b": time.Hour, "x": time.Minute}
	awaited := group.Resolve(nil, annotate("top:a a:b b:c x:c,y")).CallerActivity(func(r function.Ref) time.Duration { return quiet[r.Name] })
	if want := (group.CallerActivity{ref("a"): time.Hour, ref("b"): 0, ref("c"): 0, ref("y"): time.Minute}); !reflect.DeepEqual(awaited, want) {
		t.Error(awaited)
	}
}
