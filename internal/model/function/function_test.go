package function_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// parse reads a valid deployment with some JSON fields written over it.
func parse(fields string) (*function.Function, error) {
	d := types.FunctionDeployment{Service: "resnet", Image: "resnet:1", Namespace: function.DefaultNamespace}
	if err := json.Unmarshal([]byte("{"+fields+"}"), &d); err != nil {
		return nil, refusal.Invalid("%v", err)
	}
	return function.Parse(d, function.DefaultLimits())
}

func mustParse(t *testing.T, fields string) *function.Function {
	t.Helper()
	f, err := parse(fields)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestSettingsAreRead(t *testing.T) {
	f := mustParse(t, `"labels": {"com.openfaas.scale.min": " 3 "}, "annotations": {"faas-slice/slow-after": "1.5 s"},
		"envVars": {"max_inflight": "2", "exec_timeout": "90", "ready_path": "healthy"}, "limits": {"nvidia.com/gpu": "1"}`)
	want := function.CallSettings{Policy: function.Fastest, MaxInflight: 2, CallTimeout: 90 * time.Second, SlowAfter: 1500 * time.Millisecond, StartTimeout: 10 * time.Minute}
	if diff := cmp.Diff(want, f.CallSettings); diff != "" || f.Scaling.Min != 3 || f.Ready.Path != "/healthy" || f.Slice.Request != slice.Whole {
		t.Errorf("got %+v; -want +got:\n%s", f, diff)
	}
	if len(*f.Deployment.Annotations) != 1 {
		t.Errorf("parsing added to the annotations: %v", *f.Deployment.Annotations)
	}
}

func TestRefusalsNameTheField(t *testing.T) {
	for fields, names := range map[string][]string{
		`"service": ""`:        {"service", "missing"},
		`"service": "Res_Net"`: {"service", "lower-case"},
		`"service": "` + strings.Repeat("a", 64) + `"`:                                   {"service", "63"},
		`"labels": {"kubeshare/gpu_request": "0.25"}`:                                    {"labels", "under annotations"},
		`"annotations": {"faas-slice/sleep-path": "/sleep"}`:                             {"closest is faas-slice/park-path"},
		`"annotations": {"gpu_request": "0.25"}`:                                         {"closest is kubeshare/gpu_request"},
		`"annotations": {"kubeshare.io/gpu_mem": "2Gi"}`:                                 {"closest is kubeshare/gpu_mem"},
		`"envVars": {"kubeshare/gpu_request": "0.25"}`:                                   {"envVars", "under annotations"},
		`"annotations": {"faas-slice/routing": "best"}`:                                  {"faas-slice/routing", "least-inflight"},
		`"annotations": {"com.openfaas.health.http.periodSeconds": "often"}`:             {"com.openfaas.health.http.periodSeconds"},
		`"annotations": {"com.openfaas.serviceaccount": "../root"}`:                      {"com.openfaas.serviceaccount"},
		`"secrets": ["../password"]`:                                                     {"secrets"},
		`"limits": {"memory": "128m"}`:                                                   {"limits.memory", "128Mi"},
		`"limits": {"cpu": "1"}, "requests": {"cpu": "1500m"}`:                           {"requests.cpu", "limits.cpu"},
		`"annotations": {"faas-slice/gpu_request": "0.25"}`:                              {"closest is kubeshare/gpu_request"},
		`"image": "--privileged"`:                                                        {"image"},
		`"labels": {"team": "a b"}`:                                                      {"labels", "team"},
		`"annotations": {"kubeshare/gpu-request": "0.25"}`:                               {"gpu-request", "closest is kubeshare/gpu_request"},
		`"annotations": {"kubshare/gpu_mem": "2Gi"}`:                                     {"closest is kubeshare/gpu_mem"},
		`"annotations": {"kubeshare/gpuid": "x"}`:                                        {"closest is kubeshare/GPUID"},
		`"annotations": {"faas-slice/booking": "{}"}`:                                    {"faas-slice/booking"},
		`"annotations": {"faas-slice/start-timeout": "soon"}`:                            {"faas-slice/start-timeout", "30s"},
		`"annotations": {"com.openfaas.ready.http.path": "http://elsewhere/"}`:           {"com.openfaas.ready.http.path"},
		`"annotations": {"a": "` + strings.Repeat("a", 300<<10) + `"}`:                   {"annotations", "limit"},
		`"envVars": {"CUDA_VISIBLE_DEVICES": "0"}`:                                       {"CUDA_VISIBLE_DEVICES", "kubeshare/gpu_request"},
		`"envVars": {"A=B": "c"}`:                                                        {"envVars", "A=B"},
		`"envVars": {"A": "\u0000"}`:                                                     {"envVars", "NUL"},
		`"limits": {"memory": "1e999999999"}`:                                            {"limits.memory"},
		`"requests": {"cpu": "-1"}`:                                                      {"requests.cpu"},
		`"limits": {"nvidia.com/gpu": "0.5"}`:                                            {"nvidia.com/gpu", "one GPU"},
		`"limits": {"amd.com/gpu": "1"}`:                                                 {"amd.com/gpu"},
		`"limits": {"nvidia.com/gpu": "1"}, "annotations": {"kubeshare/gpu_limit": "1"}`: {"nvidia.com/gpu", "kubeshare/gpu_limit"},
	} {
		_, err := parse(fields)
		for _, name := range names {
			if refusal.Status(err) != http.StatusBadRequest || !strings.Contains(err.Error(), name) {
				t.Errorf("%.80s: the error %.200v lacks %q", fields, err, name)
			}
		}
	}
}

func TestWhichDeploysReplaceTheReplicas(t *testing.T) {
	const pinned = `"image": "resnet@sha256:abc"`
	for _, c := range []struct {
		name, before, after string
		rolls               bool
		replicas            int
	}{
		{"the same tag again", ``, ``, true, 5},
		{"the same digest again", pinned, pinned + `, "envVars": {}`, false, 5},
		{"a digest with a new variable", pinned, pinned + `, "envVars": {"A": "1"}`, true, 5},
		{"new limits", pinned, pinned + `, "limits": {"cpu": "1"}`, true, 5},
		{"a new slice", ``, `"annotations": {"kubeshare/gpu_mem": "2Gi"}`, true, 5},
		{"a live annotation", ``, `"annotations": {"faas-slice/slow-after": "1s"}`, false, 5},
		{"a new minimum", ``, `"labels": {"com.openfaas.scale.min": "2"}`, false, 5},
		{"a minimum above the count", ``, `"labels": {"com.openfaas.scale.min": "7"}`, false, 7},
		{"a maximum below the count", ``, `"labels": {"com.openfaas.scale.max": "2"}`, false, 2},
		{"the same tag from a stack", ``, `"annotations": {"faas-slice/stack": "a"}`, true, 5},
		{"the same tag from another stack", `"annotations": {"faas-slice/stack": "a"}`, `"annotations": {"faas-slice/stack": "b"}`, true, 5},
		{"the same tag from no stack", `"annotations": {"faas-slice/stack": "a"}`, ``, true, 5},
		{"what was read back", pinned, pinned + `, "labels": {"faas_function": "resnet"}, "annotations": {"faas-slice/status": "x"}`, false, 5},
	} {
		before, after := mustParse(t, c.before), mustParse(t, c.after)
		next := after.DesiredAfterDeploy(before.Deployment, function.Desired{Count: function.Count{Replicas: 5}, Deploys: 1})
		if rolls := after.Revision(next.Deploys, nil) != before.Revision(1, nil); rolls != c.rolls || next.Replicas != c.replicas {
			t.Errorf("%s: rolls is %v, with %d replicas", c.name, rolls, next.Replicas)
		}
	}
}

// A change to this value means that upgrading faas-slice would replace every running replica.
func TestRevisionIsStable(t *testing.T) {
	f := mustParse(t, `"envVars": {"A": "1"}, "labels": {"team": "vision"}, "annotations": {"kubeshare/gpu_request": "0.25"}`)
	if got := f.Revision(3, nil); got != "0071624b" {
		t.Errorf("the revision is %s", got)
	}
}

func FuzzParseRefusesOrAccepts(f *testing.F) {
	f.Add(`"labels": {"com.openfaas.scale.min": "2"}, "envVars": {"exec_timeout": "1m", "max_inflight": "1"}`)
	f.Add(`"limits": {"cpu": "1", "memory": "1e3"}, "annotations": {"faas-slice/start-timeout": "1e3"}`)
	f.Fuzz(func(t *testing.T, fields string) {
		parsed, err := parse(fields)
		if err != nil && refusal.Status(err) != http.StatusBadRequest {
			t.Fatalf("%v is no refusal", err)
		}
		if err == nil && (parsed.CallTimeout <= 0 || parsed.StartTimeout <= 0 || parsed.Scaling.Min < 1 || strings.ContainsAny(parsed.Name, "./ ")) {
			t.Fatalf("accepted %+v", parsed)
		}
	})
}

func TestSettingsWithNoEffectAreNoted(t *testing.T) {
	f := mustParse(t, `"envVars": {"port": "9000"}, "annotations": {"com.openfaas.ready.http.pth": "/ready", "max_inflight": "1",
		"kubeshare/GPUID": "1", "kubeshare/gpu_request": "1", "com.openfaas.health.http.path": "/health", "park-after": "1m"}`)
	want := []string{"http.pth is ignored", "affinity tag", "under environment", "write faas-slice/park-after", "port 8080"}
	if !slices.EqualFunc(f.Notes, want, strings.Contains) {
		t.Errorf("%q", f.Notes)
	}
}

func TestCopyNeverParksAndKeepsItsParkPathsHidden(t *testing.T) {
	f := mustParse(t, `"annotations": {"kubeshare/gpu_request": "0.5", "faas-slice/park-after": "1m",
		"faas-slice/park-path": "/sleep", "faas-slice/wake-path": "/wake_up"}`)
	copied, err := function.Parse(f.Copy("copy", slice.Size{Compute: 250, Memory: slice.GiB}, "", time.Now()), function.DefaultLimits())
	if err != nil || copied.GivesWay() || function.HiddenBy(copied.Paths.Hidden, "/sleep") == "" {
		t.Errorf("%+v, %v", copied, err)
	}
}
