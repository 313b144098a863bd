package function_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// labels reads "min=1,max=2".
func labels(text string) map[string]string {
	all := map[string]string{}
	for label := range strings.SplitSeq(text, ",") {
		if key, value, found := strings.Cut(label, "="); found {
			all["com.openfaas.scale."+key] = value
		}
	}
	return all
}

func TestScalingLabelsOverTheOperatorsDefaults(t *testing.T) {
	for _, c := range []struct{ defaults, own, want string }{
		{"", "", "auto 1-20 0x0.9 false 15m0s 30s"},
		{"", "target= 5 ,zero=True,min=0,down.window=0", "rps 1-20 5x0.9 true 15m0s 0s"},
		{"", "min=0", "auto 1-20 0x0.9 true 15m0s 30s"},
		{"", "min=0,zero=false", "auto 1-20 0x0.9 false 15m0s 30s"},
		{"min=0", "", "auto 1-20 0x0.9 true 15m0s 30s"},
		{"min=0", "min=2", "auto 2-20 0x0.9 false 15m0s 30s"},
		{"zero=false", "min= 00", "auto 1-20 0x0.9 true 15m0s 30s"},
		{"", "type=Capacity,zero=yes,zero-duration=90,min=30", "capacity 30-30 50x0.9 true 1m30s 30s"},
		{"", "type=cpu,target=500m,min=3,max=0,target-proportion=0.5", "cpu 3-3 500x0.5 false 15m0s 30s"},
		{"", "type=latency,target=200ms", "latency 1-20 0.2x0.9 false 15m0s 30s"},
		{"min=4,max=8,zero=true", "max=2,zero=no", "auto 2-2 0x0.9 false 15m0s 30s"},
		{"type=capacity,target=3", "", "capacity 1-20 3x0.9 false 15m0s 30s"},
		{"type=capacity,target=3", "target=7", "capacity 1-20 7x0.9 false 15m0s 30s"},
		{"type=capacity,target=3", "type=rps", "rps 1-20 50x0.9 false 15m0s 30s"},
	} {
		limits := function.DefaultLimits()
		limits.ScaleDefaults = labels(c.defaults)
		s, err := limits.ReadScaling(labels(c.own))
		if got := fmt.Sprintf("%s %d-%d %vx%v %v %s %s", s.Type, s.Min, s.Max, s.Target, s.Proportion, s.Zero, s.ZeroAfter, s.DownWindow); got != c.want || err != nil {
			t.Errorf("%q over %q is %s, %v", c.own, c.defaults, got, err)
		}
	}
}

func TestHPASettingsThatCannotBeReadAreNamed(t *testing.T) {
	const metrics, behavior = "faas-slice/hpa-metrics", "faas-slice/hpa-behavior"
	for _, c := range []struct{ labels, key, value, named string }{
		{"type=hpa", "", "", "requests.cpu"},
		{"type=hpa,target=NaN", "", "", "scale.target"},
		{"type=hpa", metrics, "{", metrics},
		{"type=hpa", metrics, "[{}]", metrics},
		{"type=hpa", metrics, `[{"type": "Pods", "pods": {"target": {"averageValue": "1e999999999"}}}]`, metrics},
		{"type=hpa", metrics, "[{type: Nonsense}]", metrics},
		{"type=hpa", behavior, "scaleUp: {policies: [{type: Pods}]}", behavior},
		{"target-proportion=90", "", "", "target-proportion"},
		{"type=hpa", behavior, "scaleDwon: {}", behavior},
		{"type=hpa", metrics, "- type: Pods\n  pods: {metric: {name: jobs}, target: {type: AverageValue, averageValue: 5}}", ""},
	} {
		annotations := map[string]string{}
		if c.key != "" {
			annotations[c.key] = c.value
		}
		f, err := function.Parse(types.FunctionDeployment{Service: "f", Image: "f", Labels: new(labels(c.labels)), Annotations: &annotations}, function.DefaultLimits())
		if c.named == "" && (err != nil || len(f.HPA.Metrics) != 1) || c.named != "" && !strings.Contains(fmt.Sprint(err), c.named) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestFloorOutlastsANewRangeThatAllowsIt(t *testing.T) {
	for most, floor := range map[string]int{"12": 6, "4": 0} {
		f := mustParse(t, `"labels": {"com.openfaas.scale.max": "`+most+`"}`)
		if next := f.DesiredAfterDeploy(mustParse(t, "").Deployment, function.Desired{Count: function.ByHand(6, time.Now())}); next.Floor != floor {
			t.Errorf("with a maximum of %s: %+v", most, next)
		}
	}
}
