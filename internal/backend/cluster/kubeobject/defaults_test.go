package kubeobject_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/openfaas/faas-provider/types"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// engineDefaults differ by the engine in all that they have.
func engineDefaults(engine string) function.Defaults {
	return function.Defaults{
		Image: engine + ":1", Env: map[string]string{strings.ToUpper(engine): "$(ON)"}, Labels: map[string]string{function.LabelZero: "true"},
		Annotations: map[string]string{function.KeyCommand: engine, function.KeyArgs: "--model m", slice.KeyMemory: "2Gi"},
		Memory:      &weights.Need{},
		Weights:     &weights.Manifest{Repo: "acme/m", Files: []weights.File{{Path: engine, Size: 1}}},
	}
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustParse(t *testing.T, object *v1.SharePod) *kubeobject.Function {
	t.Helper()
	f, err := kubeobject.Parse(object, function.DefaultLimits())
	mustSucceed(t, err)
	return f
}

func deployedWithDefaults(t *testing.T) (*v1.SharePod, *function.Function) {
	f, err := function.Parse(engineDefaults("vllm").ApplyTo(types.FunctionDeployment{
		Service: "f", Namespace: "ns", EnvProcess: "serve $$", EnvVars: map[string]string{function.EnvHubEndpoint: "http://$mirror"},
		Annotations: &map[string]string{function.KeyEngine: "vllm", function.KeyModel: "hf://acme/m", function.KeyCache: "pvc://models/a"},
	}), function.DefaultLimits())
	mustSucceed(t, err)
	object := &v1.SharePod{}
	mustSucceed(t, kubeobject.Store(object, f, f.InitialDesired()))
	return object, f
}

func TestDefaultsSurviveStorageAnEditAndTheLastGoodVersion(t *testing.T) {
	object, deployed := deployedWithDefaults(t)
	if diff := cmp.Diff(deployed.Deployment, kubeobject.DeploymentOf(object)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	first := mustParse(t, object.DeepCopy())
	pod := first.NewPod(fleet.Start{Name: "f-0"}, kubeobject.PodOptions{}, kubeobject.PodDependencies{})
	if _, has := pod.Annotations[function.KeyDefaults]; has {
		t.Error("the record is on the pod")
	}
	kubeobject.TrimPod(pod)
	if used := kubeobject.WeightsOfPod(pod); len(used) != 1 || used[0].WeightsPlace != first.WeightsPlace() {
		t.Errorf("a cached pod uses %v", used)
	}

	object.Status.ReadyRevision, object.Status.ReadyVersion = first.Revision, first.EncodeVersion()
	resize := function.Edit(func(f *function.Function) (types.FunctionDeployment, error) {
		return f.Resized(slice.Size{Compute: slice.Whole / 2, Memory: 4 * slice.GiB}), nil
	})
	edited, err := resize.Apply(first.Function, function.DefaultLimits())
	mustSucceed(t, err)
	first.Amend(object, edited)
	read := kubeobject.Versions{}.Read(object, function.DefaultLimits())
	mustSucceed(t, read.Err)
	if read.LastGood == nil || read.LastGood.Defaults.For != deployed.Defaults.For || read.Wanted.Slice.Memory != 4*slice.GiB {
		t.Errorf("it wants %v, and the last good version is %+v", read.Wanted.Slice, read.LastGood)
	}
	mustParse(t, first.Copy(edited))
}

func TestNewDefaultsLeaveNothingOfTheOld(t *testing.T) {
	object, _ := deployedWithDefaults(t)
	first := mustParse(t, object.DeepCopy())
	object.Status.ReadyVersion = first.EncodeVersion()
	object.Annotations[function.KeyEngine] = "sglang"
	if _, err := kubeobject.Parse(object, function.DefaultLimits()); !errors.Is(err, function.ErrNeedsDefaults) {
		t.Fatalf("another engine gives %v", err)
	}
	kubeobject.StoreDefaults(object, engineDefaults("sglang").ApplyTo(function.AsWritten(kubeobject.DeploymentOf(object))))
	d := mustParse(t, object).Deployment
	if d.Image != "sglang:1" || !cmp.Equal(d.EnvVars, map[string]string{"SGLANG": "$(ON)", function.EnvHubEndpoint: "http://$mirror"}) ||
		kubeobject.DesiredOf(object).Deploys != 1 {
		t.Errorf("it is %+v", d)
	}

	object.Annotations[slice.KeyMemory] = "invalid"
	if users := kubeobject.WeightsUsersOf([]v1.SharePod{*object}, nil); len(users) != 2 {
		t.Errorf("the wanted and the last good version of an invalid SharePod use %v", users)
	}
}

func TestKubectlsPodSpecGetsItsDefaultsWithoutBeingChanged(t *testing.T) {
	var object v1.SharePod
	mustSucceed(t, yaml.Unmarshal([]byte(`{metadata: {name: f, namespace: ns, annotations: {
  faas-slice/engine: vllm, faas-slice/model: "hf://acme/m", faas-slice/cache: "pvc://models"}},
  spec: {podSpec: {containers: [{name: f, args: [--mine]}]}}}`), &object))
	written := string(object.Spec.PodSpec.Raw)
	kubeobject.StoreDefaults(&object, engineDefaults("vllm").ApplyTo(kubeobject.DeploymentOf(&object)))
	if string(object.Spec.PodSpec.Raw) != written {
		t.Errorf("the podSpec has become %s", object.Spec.PodSpec.Raw)
	}
	pod := mustParse(t, &object).NewPod(fleet.Start{Name: "f-0"}, kubeobject.PodOptions{}, kubeobject.PodDependencies{})
	container := pod.Spec.Containers[0]
	if container.Image != "vllm:1" || !slices.Contains(container.Env, corev1.EnvVar{Name: "VLLM", Value: "$$(ON)"}) ||
		strings.Join(slices.Concat(container.Command, container.Args), " ") != "vllm --model m --mine" {
		t.Errorf("the container is %+v", container)
	}
	isAboutArgs := func(note string) bool { return strings.Contains(note, "leaves out the container's command and args") }
	withoutArgs, _ := deployedWithDefaults(t)
	if notes := mustParse(t, &object).Notes; !slices.ContainsFunc(notes, isAboutArgs) ||
		slices.ContainsFunc(mustParse(t, withoutArgs).Notes, isAboutArgs) {
		t.Errorf("with args, the notes are %q", notes)
	}
}
