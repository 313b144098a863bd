package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// Stack is a stack file of test functions, which are removed when the test ends.
type Stack struct {
	Path string
	t    *testing.T
	p    *harness.Provider
}

// NewStack returns a stack whose file is called stack.yml, and does not exist yet.
func NewStack(t *testing.T, p *harness.Provider) Stack {
	return Stack{Path: filepath.Join(t.TempDir(), "stack.yml"), t: t, p: p}
}

// StackText writes deployments as a stack.
func StackText(functions ...types.FunctionDeployment) string {
	text := "provider:\n  name: openfaas\nfunctions:\n"
	for _, d := range functions {
		fields, _ := json.Marshal(map[string]any{
			"image": d.Image, "fprocess": d.EnvProcess, "environment": d.EnvVars, "labels": d.Labels, "annotations": d.Annotations,
			"namespace": d.Namespace, "secrets": d.Secrets,
		})
		text += fmt.Sprintf("  %s: %s\n", d.Service, fields)
	}
	return text
}

// Write replaces the file.
func (s Stack) Write(functions ...types.FunctionDeployment) Stack {
	s.t.Helper()
	harness.Must(s.t, os.WriteFile(s.Path, []byte(StackText(functions...)), 0o600))
	for _, d := range functions {
		s.t.Cleanup(func() { _ = s.p.DeleteFunction(context.Background(), d.Service, d.Namespace) })
	}
	return s
}

// Apply requires that the command succeeds and prints the texts. Those that begin with -- are its flags instead.
func (s Stack) Apply(texts ...string) string {
	s.t.Helper()
	output, err := s.run(texts)
	harness.Must(s.t, err)
	harness.Must(s.t, harness.Contains(output, slices.DeleteFunc(texts, isFlag)...))
	return output
}

// Fails is Apply for a command that must exit with 1, and print the texts on standard error.
func (s Stack) Fails(texts ...string) {
	s.t.Helper()
	output, err := s.run(texts)
	if err == nil {
		s.t.Fatalf("it succeeded: %s", output)
	}
	harness.Must(s.t, harness.Contains(err.Error(), append(slices.DeleteFunc(texts, isFlag), "exit status 1")...))
}

func isFlag(text string) bool { return strings.HasPrefix(text, "--") }

func (s Stack) run(texts []string) (string, error) {
	flags := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !isFlag(text) })
	return s.p.Run(s.t, "", append([]string{"apply", "-f", s.Path}, flags...)...)
}

// requireDeployed takes names of functions that must exist, and after a minus those that must not.
func requireDeployed(t *testing.T, p *harness.Provider, names ...string) {
	t.Helper()
	for _, name := range names {
		name, gone := strings.CutPrefix(name, "-")
		if status := p.Do(t, http.MethodGet, "/system/function/"+name, "").Status; (status == http.StatusNotFound) != gone {
			t.Fatalf("asking for %s gives %d", name, status)
		}
	}
}

func revisionOf(t *testing.T, p *harness.Provider, name string) string {
	t.Helper()
	for _, f := range Fleet(t, p).Functions {
		if f.Deployment.Service == name {
			return f.Revision
		}
	}
	t.Fatalf("%s is not deployed", name)
	return ""
}

// atZero is for a function that only has to be stored.
const atZero = "com.openfaas.scale.min=0"

func thirteenthFunctionRestartsNoneOfTwelve(t *testing.T, p *harness.Provider) {
	var functions []types.FunctionDeployment
	for i := range 13 {
		functions = append(functions, p.Function(fmt.Sprint("dozen-", i)))
	}
	states := func() (all []string) {
		for _, d := range functions[:12] {
			all = append(all, revisionOf(t, p, d.Service)+" "+p.Call(t, d.Service).Instance)
		}
		return all
	}
	stack := NewStack(t, p)
	stack.Write(functions[:12]...).Apply("12 created")
	before := states()
	stack.Write(functions...).Apply("dozen-0: unchanged", "dozen-12: create", "dozen-12: 1 of 1 replicas ready", "1 created, 0 updated, 12 unchanged")
	if after := states(); !slices.Equal(before, after) {
		t.Errorf("the twelve were %v, and are %v", before, after)
	}
}

func applyNamesKeysAndWaitsForTheNewVersion(t *testing.T, p *harness.Provider) {
	stack := NewStack(t, p)
	stack.Write(p.Function("applied", "PASSWORD=swordfish", "OLD=1")).Apply("applied: create")
	first := revisionOf(t, p, "applied")

	stack.Write(p.Function("applied", "PASSWORD=marlin", "-start-after=1s"))
	const keys = "applied: update -environment.OLD, environment.PASSWORD, +environment.TESTFN_FLAGS"
	if stack.Apply("--dry-run", keys); revisionOf(t, p, "applied") != first {
		t.Error("a dry run has changed it")
	}
	if output := stack.Apply(keys); strings.Contains(output, "swordfish") || strings.Contains(output, "marlin") {
		t.Errorf("a value is shown: %s", output)
	}
	if status := p.AwaitStatus(t, "applied"); strings.Contains((*status.Annotations)["faas-slice/status"], "starting") {
		t.Errorf("it is %v", *status.Annotations)
	}
	harness.Eventually(t, func() error { return harness.Contains(p.Call(t, "applied").Env["PASSWORD"], "marlin") })

	// The previous version goes on serving, which must not count as ready, neither now nor when nothing has changed.
	stack.Write(p.Function("applied", "-crash")).Fails("not ready: applied: ", "exited with code 3")
	stack.Fails("--timeout=1s", "not ready", "exited with code 3")
}

func deployThroughFaasCLIKeepsItsMeaning(t *testing.T, p *harness.Provider) {
	d := p.Function("handed-over")
	if !strings.Contains(filepath.Base(d.Image), ":") {
		d.Image += ":latest"
	}
	stack, other := NewStack(t, p), p.Function("handed-over-too", atZero)
	stack.Write(d, other).Apply()
	applied := revisionOf(t, p, d.Service)
	p.MustUpdate(t, d)
	redeployed := revisionOf(t, p, d.Service)
	if redeployed == applied {
		t.Error("a deploy of the same function has not replaced its replicas")
	}

	stack.Write(other).Apply("--prune", "0 removed")
	stack.Write(d, other).Apply("handed-over: unchanged; it joins this stack")
	if revisionOf(t, p, d.Service) != redeployed {
		t.Error("joining the stack has replaced its replicas")
	}
	if stack.Apply("--redeploy", "--no-wait"); revisionOf(t, p, d.Service) == redeployed {
		t.Error("--redeploy has not replaced its replicas")
	}
	stack.Write(other).Apply("--prune", "--no-wait", "handed-over: remove")
	requireDeployed(t, p, "-handed-over")
}

func pruneRemovesOnlyWhatItsStackApplied(t *testing.T, p *harness.Provider) {
	f := func(name string, settings ...string) types.FunctionDeployment {
		return p.Function("prune-"+name, append(settings, atZero)...)
	}
	const name = "faas-slice/openai-model="
	mine, theirs := NewStack(t, p), NewStack(t, p)
	p.MustDeploy(t, f("by-hand"))
	mine.Write(f("old", name+"kept-name"), f("moves"), f("dropped")).Apply("--no-wait")
	theirs.Write(f("theirs"), f("moves")).Apply("--no-wait", "prune-moves: unchanged; it leaves the stack ", mine.Path)

	mine.Write(f("renamed", name+"kept-name")).Fails("is taken by the function prune-old", "which --prune does")
	harness.Must(t, os.WriteFile(mine.Path, nil, 0o600))
	mine.Fails("--prune", "it has no function")
	harness.Must(t, os.WriteFile(mine.Path, []byte(StackText(f("old", name+"kept-name"))+"prune-dropped: {image: f}\n"), 0o600))
	mine.Fails("--prune", "prune-dropped is ignored", "would remove prune-dropped")
	mine.Write(f("old", name+"kept-name")).Apply("--no-wait", "prune-dropped: no longer in the stack")
	requireDeployed(t, p, "prune-old", "prune-dropped", "-prune-renamed")

	mine.Write(f("renamed", name+"kept-name")).Apply("--prune", "--no-wait", "2 removed")
	requireDeployed(t, p, "prune-renamed", "prune-moves", "prune-theirs", "prune-by-hand", "-prune-old", "-prune-dropped")

	// A stack that has a name is the same stack from any path, and from standard input.
	theirs.Apply("--stack=team", "--no-wait")
	if _, err := p.Run(t, StackText(f("theirs")), "apply", "-f", "-", "--prune"); err == nil || !strings.Contains(err.Error(), "--stack") {
		t.Errorf("pruning a stack with no name gave %v", err)
	}
	_, err := p.Run(t, StackText(f("theirs")), "apply", "-f", "-", "--prune", "--stack=team", "--no-wait")
	harness.Must(t, err)
	requireDeployed(t, p, "prune-renamed", "prune-theirs", "-prune-moves")
}

func stackWithAnInvalidFunctionChangesNothing(t *testing.T, p *harness.Provider) {
	fine, secretive := p.Function("innocent"), p.Function("guilty")
	secretive.Secrets = []string{"no-such-secret"}
	stack := NewStack(t, p)
	stack.Fails("nothing was changed", "no such file")
	stack.Write(fine, secretive).Fails("nothing was changed", "stack.yml:5: guilty: secrets", "does not exist")
	stack.Write(fine, p.Function("guilty", "kubeshare/gpu_mem=${NO_SUCH_SIZE:-lots}")).Fails("comes from ${NO_SUCH_SIZE}")
	stack.Write(fine, p.Function("guilty", "faas-slice/engine=lama")).Fails("is not an engine")
	stack.Write(fine, p.Function("guilty", "faas-slice/calls=partner"), p.Function("partner", "faas-slice/calls=guilty")).Fails("cycle")
	stack.Write(fine, p.Function("guilty", "faas-slice/openai-model=twice"), p.Function("partner", "faas-slice/openai-model=twice")).Fails("is taken")
	stack.Write(fine, p.Function("guilty", "faas-slice/openai-model=once,twice"),
		p.Function("partner", "faas-slice/openai-model=thrice", "faas-slice/openai-aliases=twice")).Fails(`aliases: "twice" is taken`)
	for more, want := range map[string]string{
		"  labels:\n    team: a\n":                           "indented as if it were a function",
		"  guilty: {image: f, environment_file: [none.yml]}": "environment_file",
		"  guilty: {image: [":                                "yaml: line",
	} {
		harness.Must(t, os.WriteFile(stack.Path, []byte(StackText(fine)+more), 0o600))
		stack.Fails("nothing was changed", want)
	}
	requireDeployed(t, p, "-innocent", "-guilty")
}

func applySwapsNamesAndTurnsADependencyRound(t *testing.T, p *harness.Provider) {
	const name, aliases, calls = "faas-slice/openai-model=", "faas-slice/openai-aliases=", "faas-slice/calls="
	stack := NewStack(t, p)
	stack.Write(p.Function("swap-a", name+"first", aliases+"third", calls+"swap-b"), p.Function("swap-b", name+"second,fourth")).Apply()
	before := revisionOf(t, p, "swap-a") + revisionOf(t, p, "swap-b")
	stack.Write(
		p.Function("swap-b", name+"first,third", calls+"swap-a"), p.Function("swap-a", name+"second", aliases+"fourth"),
	).Apply("2 updated")
	harness.Eventually(t, func() error { return harness.Contains(p.Do(t, http.MethodGet, "/v1/models/first", "").Body, "swap-b") })
	if revisionOf(t, p, "swap-a")+revisionOf(t, p, "swap-b") != before {
		t.Error("keys that apply at once have replaced replicas")
	}
}

func applyTellsGivingWayFromHavingNoRoom(t *testing.T, p *harness.Provider) {
	const givesWay = "com.openfaas.scale.zero=true"
	stack := NewStack(t, p)
	stack.Write(p.Function("turn-a", whole, givesWay), p.Function("turn-b", whole, givesWay), p.Function("turn-c", whole, givesWay)).Apply("3 created")
	stack.Write(p.Function("greedy", whole, minimum+"3")).Fails("--prune", "not ready: greedy: ", "is waiting: needs")
}

func processExpandsVariablesAsACommandDoes(t *testing.T, p *harness.Provider) {
	const words = " -- $(OPENFAAS_NAME) $(WHO) $$(WHO) $$ $(date)"
	d := p.Function("expanding", "WHO=$(port)")
	want := "-- expanding $(port) $(WHO) $$ $(date)"
	if p.Image == "host" {
		d.EnvProcess += " -listen 127.0.0.1:$(port)" + words
	} else {
		d.EnvProcess, want = "serve $(port)"+words, "serve 8080 "+want
	}
	p.MustDeploy(t, d)
	reply := p.Call(t, "expanding")
	got := reply.Env["fprocess"]
	if p.Image == "host" {
		got = "-- " + strings.Join(reply.Args, " ")
	}
	if status := p.AwaitStatus(t, "expanding"); got != want || status.EnvProcess != d.EnvProcess {
		t.Errorf("it was run as %q, and reads back as %q", got, status.EnvProcess)
	}
}

// applyCreatesANamespace needs a provider that may create one.
func applyCreatesANamespace(t *testing.T, p *harness.Provider) {
	here, there := p.Function("namesake", atZero), p.Function("namesake", atZero, "faas-slice/calls=other.applied")
	there.Namespace = "applied"
	stack := NewStack(t, p).Write(here)
	harness.Must(t, os.WriteFile(stack.Path, []byte(StackText(here)+"---\n"+StackText(there)), 0o600))
	stack.Apply("--no-wait", "namespace applied: create", "namesake.applied: create", "2 created")
	stack.Write(here).Apply("--prune", "--no-wait", "namesake.applied: remove")
	requireDeployed(t, p, "namesake", "-namesake.applied")
	harness.Must(t, p.DeleteFunction(t.Context(), "namesake", ""))
	harness.Must(t, p.DeleteNamespace(t.Context(), "applied"))
}
