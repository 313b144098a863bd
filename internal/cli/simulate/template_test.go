package simulate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
)

func options(t *testing.T, replicas int, template string, params ...string) Options {
	t.Helper()
	o := Options{Name: "s", SerialLength: 2, Replicas: replicas, Params: params}
	if template != "" {
		o.Template = filepath.Join(t.TempDir(), "t.yaml")
		must(t, os.WriteFile(o.Template, []byte(template), 0o600))
	}
	return o
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func example(kind string, o Options) (string, error) {
	set, err := Nodes(o, "1x16Gi")
	if kind == "functions" {
		set, err = Functions(o, "fn")
	}
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = set.Example(&out)
	return out.String(), err
}

func TestOrdinaryFileVariationsGiveTheSameNode(t *testing.T) {
	const plain = "metadata:\n  name: {{ Name }}\nspec:\n  podCIDR: {{ AddCIDR \"10.0.0.0/24\" Index }}\n"
	want, err := example("nodes", options(t, 1, plain))
	must(t, err)
	wantAll(t, want, "name: s-00", "podCIDR: 10.0.0.0/24", "kind: GPUNode", "simulated: true")
	for name, template := range map[string]string{
		"CRLF":       strings.ReplaceAll(plain, "\n", "\r\n"),
		"BOM":        "\ufeff" + plain,
		"separators": "# a node\n---\n" + plain + "---\n",
		"no newline": strings.TrimSpace(plain),
		"fields":     strings.NewReplacer("Name", ".Name", "Index", ".Index").Replace(plain),
		"JSON":       "{\n\t\"kind\": \"Node\",\n\t\"spec\": {\"podCIDR\": \"{{ AddCIDR `10.0.0.0/24` Index }}\"}\n}\n",
	} {
		if got, err := example("nodes", options(t, 1, template)); got != want {
			t.Errorf("%s gives %v\n%s", name, err, got)
		}
	}
}

func TestBadTemplateOrParameterIsRefusedWithItsPlace(t *testing.T) {
	const function = "metadata:\n  annotations:\n    a: b\n    kubeshare/gpu_request: \"0.5\"\nspec:\n  podSpec:\n    containers:\n      - name: f\n        image: i\n"
	for _, test := range []struct{ kind, template, param, place, cause string }{
		{"nodes", "spec:\n  podCIDR: {{ Serial }}", "", "t.yaml:2", "Serial"},
		{"nodes", "spec:\n  podCIDR: {{ .Serial }}", "", "t.yaml:2", "Serial"},
		{"nodes", "\n\nspec: {podCIDR: {{ AddCIDR `255.255.254.0/24` Index }}}", "", "t.yaml:3", "s-02"},
		{"nodes", "spec: {podCIDR: {{ AddCIDR `10.0.0.0` Index }}}", "", "t.yaml:1", "not a subnet"},
		{"nodes", "spec:\n  a: b\n  c: d: e\n", "", "t.yaml:3", "not YAML"},
		{"nodes", "{{/* two\nlines */ -}}\nmetadata:\n  labels:\n{{- range 5 }}\n    l{{ . }}: x\n{{- end }}\n    bad: a b\n", "", "t.yaml:8", `"a b"`},
		{"nodes", "spec:\n  podCIDR: a\n{{- if eq Index 2 }}\n  tainst: []\n{{- end }}", "", "t.yaml:4", "spec.tainst"},
		{"nodes", "status:\n  capacity:\n    cpu: 4\n    memory: lots\n", "", "t.yaml:4", "quantities"},
		{"nodes", "metadata:\n  labels:\n    index: {{ Index }}\n", "", "t.yaml:3", "in quotes"},
		{"nodes", "metadata:\n  name: fixed\n", "", "t.yaml:2", "{{ Name }}"},
		{"nodes", "spec: {}\nkind: Pod\n", "", "t.yaml:2", "write Node"},
		{"nodes", "spec: {}\n---\nspec: {}\n", "", "t.yaml:3", "second object"},
		{"nodes", "spec: {}\nstatus: {}\nspec: {}\n", "", "t.yaml:3", "already defined"},
		{"nodes", "# nothing\n", "", "t.yaml:1", "no object"},
		{"nodes", "- a\n", "", "t.yaml:1", "not an object"},
		{"nodes", "\xff\xfea\x00", "", "t.yaml", "UTF-8"},
		{"functions", strings.Replace(function, "0.5", "25", 1), "", "t.yaml:4", "25%"},
		{"functions", strings.Replace(function, "image", "imagee", 1), "", "t.yaml:9", "imagee"},
		{"functions", "spec: {}", "", "t.yaml", "spec.podSpec"},
		{"functions", "", "spec.replicas", "--param spec.replicas", "path=value"},
		{"functions", "", "spec..replicas=1", "--param spec..replicas=1", "path=value"},
		{"functions", "", "spec.replica=1", "--param spec.replica=1", "unknown field"},
		{"functions", "", "spec.replicas=many", "--param spec.replicas=many", "string"},
		{"functions", "", "spec.replicas=-1", "--param spec.replicas=-1", "number"},
		{"functions", "", "spec.replicas=[", "--param spec.replicas=[", "not YAML"},
		{"functions", "", "spec.replicas.a=1", "--param spec.replicas.a=1", "spec.replicas is not a map"},
		{"functions", "", "spec.podSpec.containers.image=a", "--param", "[0]"},
		{"functions", "", "spec.podSpec.containers[4].image=a", "--param", "next item is [1]"},
		{"functions", "", "metadata.annotations.kubeshare/gpu_mem=lots", "--param metadata.annotations.kubeshare/gpu_mem=lots", `"lots"`},
	} {
		out, err := example(test.kind, options(t, 3, test.template, strings.Fields(test.param)...))
		if err == nil || out != "" {
			t.Errorf("%+v is taken", test)
			continue
		}
		t.Log(err)
		wantAll(t, err.Error(), test.place, test.cause)
	}
}

func TestParametersGoOverTheTemplate(t *testing.T) {
	got, err := example("functions", options(t, 1, "",
		"spec.replicas=2", ".spec.replicas=5", "metadata.annotations.kubeshare/gpu_request=0.50", "metadata.labels.example.com/on=true",
		"spec.podSpec.containers[0].image=7", "spec.podSpec.containers[0].env[0]={name: A, value: b=c}"))
	must(t, err)
	wantAll(t, got, "replicas: 5", `kubeshare/gpu_request: "0.50"`, `example.com/on: "true"`, `image: "7"`, "value: b=c", "namespace: fn")
}

func TestNoTemplateMakesANodeThatPassesForReal(t *testing.T) {
	set, err := Nodes(options(t, 1, `
metadata: {uid: old, finalizers: [a/b], labels: {faas-slice/gpu: "true", simulated.faas-slice/set: other}}
spec: {taints: []}
status: {capacity: {cpu: 4, faas-slice/gpu-00: 48}, conditions: [{type: Ready, status: "True"}]}`), "2x16Gi")
	must(t, err)
	object, _, err := set.build(0)
	must(t, err)
	node := object.(*corev1.Node)
	if len(node.Labels) != 1 || !isInSet(node, "s") || node.Annotations[keyKwok] != "fake" || node.UID != "" || len(node.Finalizers) > 0 ||
		len(node.Spec.Taints) != 1 || node.Spec.Taints[0] != kubeobject.SimulatedTaint || len(node.Status.Conditions) > 0 {
		t.Errorf("the node is %+v", node)
	}
	gpuNode, err := gpuNodeOf(node)
	must(t, err)
	room := node.Status.Allocatable
	if len(gpuNode.Status.GPUs) != 2 || len(room) != 5 || room.Cpu().Value() != 4 {
		t.Errorf("it has %v for %v", room, gpuNode.Status.GPUs)
	}
	for _, gpu := range gpuNode.Status.GPUs {
		if units := room.Name(kubeobject.GPUResourceName(gpu.UUID), "").Value(); units != 256 || gpu.MemoryBytes != 16<<30 {
			t.Errorf("%+v has %d units", gpu, units)
		}
	}
}

func TestAddCIDRStepsByTheSubnetsOwnSize(t *testing.T) {
	for cidr, want := range map[string]string{
		"10.0.0.0/24": "10.1.1.0/24", "10.0.0.1/30": "10.0.4.5/30", "10.0.0.0/32": "10.0.1.1/32", "fd00::/64": "fd00:0:0:101::/64",
	} {
		if got, err := addCIDR(cidr, 257); got != want {
			t.Errorf("%s gives %s, %v; want %s", cidr, got, err, want)
		}
	}
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	for want, o := range map[string]Options{
		"--replicas":        {Name: "s", SerialLength: 1, Replicas: -1},
		"--serial-length":   {Name: "s"},
		"--template":        {Name: "s", SerialLength: 1, Template: filepath.Join(t.TempDir(), "absent")},
		"cannot name a set": {Name: strings.Repeat("s", 62), SerialLength: 1},
	} {
		if _, err := Nodes(o, "1x16Gi"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v", o, err)
		}
	}
	if _, err := Nodes(options(t, 1, ""), "eight"); err == nil || !strings.Contains(err.Error(), "--gpus") {
		t.Errorf("bad GPUs give %v", err)
	}
}
