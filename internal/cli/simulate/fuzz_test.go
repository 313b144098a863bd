package simulate

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestSmallTemplateThatExpandsIsRefused(t *testing.T) {
	aliases := "b: [" + strings.Repeat("*a,", 300) + "]\n"
	long := strings.Repeat("x", 100_000)
	for name, c := range map[string]struct {
		kind string
		o    Options
		want string
	}{
		"aliases":        {"nodes", options(t, 1, "a: &a "+long+"\n"+aliases), "t.yaml:2: with *a"},
		"a param":        {"nodes", options(t, 1, "a: &a x\n"+aliases, "a="+long), "aliases add more"},
		"a loop":         {"nodes", options(t, 1, "{{ range 1000000000 }}# more\n{{ end }}"), "writes over"},
		"one key, often": {"nodes", options(t, 1, "{{ range 1000 }}k: 1\n{{ end }}"), "several times"},
		"a capacity":     {"nodes", options(t, 1, "", `status.capacity.cpu="1e-999999999"`), "too long to be a quantity"},
		"a limit": {
			"functions", options(t, 1, "", `spec.podSpec.containers[0].resources.limits.cpu="1e-999999999"`), "quantity",
		},
	} {
		if _, err := example(c.kind, c.o); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %.300v", name, err)
		}
	}
}

func FuzzAcceptedTemplateMakesAMemberOfTheSet(f *testing.F) {
	for _, file := range []string{"node.yaml", "function.yaml"} {
		text, _ := builtIns.ReadFile("templates/" + file)
		f.Add(string(text), "metadata.labels.a.b/c=1", file == "node.yaml")
	}
	f.Add("spec: &s\n  {{ if eq Index 0 }}podCIDR: {{ AddCIDR \"10.0.0.0/24\" Index }}{{ end }}", "spec.taints[0]={key: a}", true)
	f.Fuzz(func(t *testing.T, template, param string, ofNodes bool) {
		if strings.Contains(template, "range") || strings.Contains(template, "template") {
			t.Skip("a template may loop for as long as its author likes")
		}
		o := options(t, 1, template, param)
		set, err := Functions(o, "fn")
		if ofNodes {
			set, err = Nodes(o, "1x16Gi")
		}
		if err != nil {
			return
		}
		var object client.Object
		object, _, err = set.build(0)
		if err != nil || object.GetName() != "s-00" || !isInSet(object, "s") || len(object.GetOwnerReferences()) > 0 {
			t.Fatalf("%+v, %v", object, err)
		}
	})
}
