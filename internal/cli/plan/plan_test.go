package plan_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/cli/plan"
	"github.com/faas-slice/faas-slice/internal/cli/stackfile"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func init() { _ = flag.Set("rapid.seed", "1") }

const head = "provider: {name: openfaas}\nfunctions:\n"

func planned(text string, count int) plan.Report {
	gpus := make([]model.GPU, count)
	for i := range gpus {
		gpus[i] = model.GPU{UUID: fmt.Sprint("GPU-", i), Memory: 16 * slice.GiB}
	}
	var input plan.Input
	input.Read("f.yml", strings.NewReader(text))
	return plan.Make(input, plan.OnGPUs(gpus))
}

// places gives each function's GPUs, with a p for a parked replica and a w for one that waits.
func places(r plan.Report) string {
	var words []string
	for _, f := range r.Functions {
		word := f.Name + ":"
		for _, replica := range f.Replicas {
			if replica.Parked {
				word += "p"
			} else if replica.GPU != nil {
				word += fmt.Sprint(*replica.GPU)
			}
		}
		words = append(words, word+strings.Repeat("w", f.Waiting))
	}
	return strings.Join(words, " ")
}

const mixed = `# Both kinds.
version: 1.0
provider:
  name: openfaas
x-half: &half
  image: f
  annotations: &slice
    kubeshare/gpu_request: ${PLAN_UNSET:-0.5}
functions:
  a: *half
  <<:
    b:
      <<: [*half]
      labels: {com.openfaas.scale.min: ${PLAN_COUNT}}
      annotations: {<<: *slice, kubeshare/gpu_mem: 2147483648}
---
--- # Empty, like the last.
---
kind: ConfigMap
data: {script: "echo ${list[@]} ${"}
---
kind: List
items:
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata: {name: c, annotations: {kubeshare/gpu_request: "0.25"}}
  spec: {replicas: 2, podSpec: {containers: [{name: c, image: c}]}}
...
`

func TestFilesAreReadAsPeopleKeepThem(t *testing.T) {
	t.Setenv("PLAN_COUNT", "2")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(mixed)
	for name, text := range map[string]string{
		"plain": mixed, "Windows": "\ufeff" + strings.ReplaceAll(mixed, "\n", "\r\n"), "UTF-16": wide, "old Mac": strings.ReplaceAll(mixed, "\n", "\r"), "ended": "%YAML 1.2\n---\n" + strings.Replace(mixed, "---\nkind: List", "...\nkind: List", 1),
		"marked": "\ufeff---\n" + mixed,
	} {
		if r := planned(text, 2); !r.OK || places(r) != "a:0 b:01 c:11" || len(r.Warnings) > 0 || r.GPUs[1].Booked.Memory != 10*slice.GiB {
			t.Errorf("%s: %s, %v, %v", name, places(r), r.Errors, r.Warnings)
		}
	}
}

func TestProblemsNameTheFileTheFunctionAndTheKey(t *testing.T) {
	const pod = "apiVersion: faasshare.tum/v1\nkind: SharePod\n"
	const spec = "spec: {podSpec: {containers: [{name: c, image: c}]}}"
	for text, want := range map[string]string{
		head + "  a: {image: f, limits: {gpu: 1}}":                                                                          "warning: f.yml:3: a: limits.gpu is ignored",
		head + "  a: {image: f}\nconfiguration: {templates: [{nam: x}]}":                                                    "warning: f.yml:4: configuration.templates[0].nam is ignored",
		head + "  a: {image: f, annotations: {faas-slice/calls: b}}":                                                        "warning: f.yml:3: a: it depends on what is not deployed: b",
		head + "  a: {image: f, environment_file: [none.yml]}":                                                              `warning: f.yml:3: a: environment_file: "none.yml" is not`,
		head + "  a: {image: f}\n---\n" + head + "  a: {image: g}":                                                          "warning: f.yml:7: a: it replaces the function of that name at f.yml:3",
		pod + "metadata: {name: a, annotations: {kubeshare/gpu_request: 0.25}}\n" + spec:                                    "warning: f.yml:1: a: kubectl needs quotes around the value of kubeshare/gpu_request",
		pod + "metadata: {name: a, colour: red}\n" + spec:                                                                   "warning: f.yml:1: a: metadata.colour is ignored",
		pod + "metadata: {name: a}\n" + strings.Replace(spec, "name: c", "name: c, imag: d", 1):                             "warning: f.yml:1: a: ignored, as unknown or misplaced: spec.podSpec.containers[0].imag",
		pod + "metadata: {name: a}\nspec: {replicas: two}":                                                                  "error: f.yml:1: a: spec.replicas: found a JSON string where a whole number",
		pod + "metadata: {name: a}\nspec: {replicas: -1}":                                                                   "error: f.yml:1: a: spec.replicas: it is negative",
		"apiVersion: faasshare.tum/v1\nkind: SharPod":                                                                       `error: f.yml:1: kind: "SharPod" is not`,
		head + "  a: {image: f, annotations: {kubeshare/gpu_request: 25}}":                                                  "error: f.yml:3: a: kubeshare/gpu_request:",
		head + "  a: {image: f, annotations: {kubeshare/gpu_mem: 20Gi}}":                                                    "error: f.yml:3: a: annotations: no GPU here could ever hold",
		head + "  a:\n    annotations:\n      faas-slice/calls: [b]":                                                        "error: f.yml:5: a: annotations.faas-slice/calls: it must be a single value",
		head + "  a: {image: f, skip_build: perhaps}":                                                                       "error: f.yml:3: a: skip_build: it must be true or false",
		head + "  a: {image: f}\n  a: {image: f}":                                                                           "error: f.yml:4: a: it is written twice",
		head + "  a: &a {image: f, <<: *a}":                                                                                 "error: f.yml:3: *a contains itself",
		head + "  a: {image: f, annotations: {faas-slice/calls: a}}":                                                        "error: f.yml:3: a: faas-slice/calls: it would make a cycle, a -> a;",
		"\n\n---\n" + head + "\ta: b":                                                                                       "error: f.yml: yaml: line 6:",
		pod + "metadata: {name: a}\n" + strings.Replace(spec, "name: c", "name: c, resources: {limits: {memory: lots}}", 1): "error: f.yml:1: a: spec.podSpec.containers[0].resources.limits.memory: it is not",
		pod + "metadata: {name: a}\n" + strings.Replace(spec, "name: c", "name: c, ports: [{containerPort: x}]", 1):         "error: f.yml:1: a: spec.podSpec.containers.ports.containerPort: found",
		head + "  a: {image: host}":                                                                                         "error: f.yml:3: a: envProcess: it is missing",
		head + "  a:\n    image: ${FOO\n":                                                                                   "error: f.yml: line 4: a ${…} cannot be read",
		"# Nothing.":                                                                                                        "error: the files hold no function",
		"functions: {a: {image: f}}":                                                                                        "error: f.yml:1: provider.name:",
		strings.Repeat("#", stackfile.MaxFileBytes+1):                                                                       "error: f.yml: it is over the limit of 16 MiB",
	} {
		var got strings.Builder
		r := planned(text, 1)
		if r.WriteProblems(&got); !strings.HasPrefix(got.String(), want) || r.OK != strings.HasPrefix(want, "warning") {
			t.Errorf("%.200s\ngives %s", text, &got)
		}
	}
}

func TestModelsThatParkTakeTurnsAndGroupsComeOneByOne(t *testing.T) {
	const parks = ": {image: f, annotations: {kubeshare/gpu_mem: 9Gi, faas-slice/park-after: 1s}}\n"
	if r := planned(head+"  a"+parks+"  b"+parks+"  c"+parks, 1); !r.OK || places(r) != "a:p b:p c:0" || r.Needed.GPUs != 1 {
		t.Errorf("%s on %+v", places(r), r.Needed)
	}
	if r := planned(head+"  a"+parks+"  b"+parks+"  c"+parks+"  d: {image: f, annotations: {kubeshare/gpu_request: 0.5}}", 1); r.OK || r.Needed == nil || r.Needed.GPUs != 4 {
		t.Errorf("%s on %+v", places(r), r.Needed)
	}
	const whole = ": {image: f, annotations: {kubeshare/gpu_request: 1}}\n"
	r := planned(head+"  a"+whole+"  b"+whole+`---
{apiVersion: faasshare.tum/v1, kind: FunctionGroup, metadata: {name: g}, spec: {order: ReverseKahn, members: [{name: a, dependencies: [b]}]}}`, 1)
	if r.OK || places(r) != "a:0 b:w" || !strings.Contains(r.Functions[1].Reason, "too little compute") {
		t.Errorf("%s: %+v", places(r), r)
	}
}

func TestNoGPUHelpsAnAffinityTagThatOutgrowsOne(t *testing.T) {
	r := planned(head+"  a: {image: f, labels: {com.openfaas.scale.min: 3}, annotations: {kubeshare/gpu_request: 0.5, kubeshare/sched_affinity: x}}", 2)
	if r.OK || places(r) != "a:00w" || r.Needed != nil {
		t.Errorf("%s on %+v", places(r), r.Needed)
	}
}

func randomStack(random *rand.Rand, functions, replicas int) string {
	var stack strings.Builder
	stack.WriteString(head)
	for i := range functions {
		fmt.Fprintf(&stack, "  f%d:\n    image: f\n    labels: {com.openfaas.scale.min: %d}\n    annotations:\n", i, replicas)
		fmt.Fprintf(&stack, "      kubeshare/gpu_request: %d%%\n      kubeshare/gpu_mem: %dMi\n", 5+random.IntN(40), 512+random.IntN(6000))
		if random.IntN(5) == 0 {
			stack.WriteString("      faas-slice/sharing: temporal\n")
		}
	}
	return stack.String()
}

func TestNeededGPUsHoldEverythingAndOneFewerDoesNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stack := randomStack(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), rapid.IntRange(1, 8).Draw(t, "functions"), rapid.IntRange(1, 4).Draw(t, "replicas"))
		needed := planned(stack, rapid.IntRange(1, 12).Draw(t, "gpus")).Needed.GPUs
		if !planned(stack, needed).OK || planned(stack, needed-1).OK {
			t.Fatalf("%d is not just enough for\n%s", needed, stack)
		}
	})
}

// BenchmarkPlan times reading, placing and printing. The target is at most 15 times as long for ten times the replicas and GPUs.
func BenchmarkPlan(b *testing.B) {
	for _, each := range []int{1, 10, 100} {
		for _, c := range []struct {
			name           string
			replicasPerGPU int
		}{{"fits", 2}, {"waits", 5}} {
			b.Run(fmt.Sprintf("%d replicas each, %s", each, c.name), func(b *testing.B) {
				seconds := map[int][]float64{}
				for range 7 {
					for _, replicas := range []int{1000, 10000} {
						stack, began := randomStack(rand.New(rand.NewPCG(1, 1)), replicas/each, each), time.Now()
						if r := planned(stack, replicas/c.replicasPerGPU); r.Write(io.Discard) != nil || r.OK != (c.name == "fits") || r.Needed == nil {
							b.Fatal(r.Err())
						}
						seconds[replicas] = append(seconds[replicas], time.Since(began).Seconds())
					}
				}
				median := func(replicas int) float64 { return slices.Sorted(slices.Values(seconds[replicas]))[3] }
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(1000*median(1000), "ms-1000")
				b.ReportMetric(1000*median(10000), "ms-10000")
				b.ReportMetric(median(10000)/median(1000), "ratio")
			})
		}
	}
}
