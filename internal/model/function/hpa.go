package function

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
)

const (
	keyHPAMetrics  = "faas-slice/hpa-metrics"
	keyHPABehavior = "faas-slice/hpa-behavior"
)

// readHPA sets f.HPA if the scaling type is HPA. For any other type it only checks that the HPA annotations can be
// parsed.
func (f *Function) readHPA() error {
	s, annotations := f.Scaling, *f.Deployment.Annotations
	spec := &autoscalingv2.HorizontalPodAutoscalerSpec{MinReplicas: new(int32(s.Min)), MaxReplicas: int32(s.Max)}
	if err := cmp.Or(
		readYAML(annotations, keyHPAMetrics, "a list of an HPA's metrics", &spec.Metrics),
		readYAML(annotations, keyHPABehavior, "an HPA's behavior", &spec.Behavior),
	); err != nil || s.Type != HPA {
		return err
	}
	if err := checkHPA(spec); err != nil {
		return err
	}
	if s.Target > 0 || len(spec.Metrics) == 0 {
		none := &types.FunctionResources{}
		// Kubernetes uses the CPU limit as the request if no request is set.
		cpu := cmp.Or(cmp.Or(f.Deployment.Requests, none).CPU, cmp.Or(f.Deployment.Limits, none).CPU)
		// A missing quantity parses as zero, and checkResources has refused a malformed one.
		if request, _ := ParseQuantity(cpu); request.IsZero() {
			return refusal.Invalid("requests.cpu: it is missing, and with the type %s, %s is a percentage of it; "+
				"write it like 500m", HPA, LabelTarget)
		}
		spec.Metrics = slices.Insert(spec.Metrics, 0, autoscalingv2.MetricSpec{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{
				Type:               autoscalingv2.UtilizationMetricType,
				AverageUtilization: new(int32(math.Ceil(cmp.Or(s.Target, defaultTarget)))),
			}},
		})
	}
	if s.DownWindow > time.Hour {
		return refusal.Invalid("%s: %s is more than the hour that an HPA takes; shorten it", LabelDownWindow, s.DownWindow)
	}
	if s.FixedWindow {
		spec.Behavior = cmp.Or(spec.Behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
		down := cmp.Or(spec.Behavior.ScaleDown, &autoscalingv2.HPAScalingRules{})
		down.StabilizationWindowSeconds = cmp.Or(down.StabilizationWindowSeconds, new(int32(s.DownWindow.Seconds())))
		spec.Behavior.ScaleDown = down
	}
	f.HPA = spec
	return nil
}

// checkHPA refuses the common mistakes in an HPA's spec. The API server checks the rest when the HPA is created, and
// its error then appears in the function's status.
func checkHPA(spec *autoscalingv2.HorizontalPodAutoscalerSpec) error {
	known := []string{"Resource", "ContainerResource", "Pods", "Object", "External"}
	for _, m := range spec.Metrics {
		if !slices.Contains(known, string(m.Type)) {
			return refusal.Invalid("%s: %.80q is not a metric's type; write one of %s",
				keyHPAMetrics, m.Type, strings.Join(known, ", "))
		}
	}
	behavior := cmp.Or(spec.Behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	for _, rules := range []*autoscalingv2.HPAScalingRules{behavior.ScaleUp, behavior.ScaleDown} {
		for _, p := range cmp.Or(rules, &autoscalingv2.HPAScalingRules{}).Policies {
			knownType := p.Type == autoscalingv2.PodsScalingPolicy || p.Type == autoscalingv2.PercentScalingPolicy
			if !knownType || p.Value <= 0 || p.PeriodSeconds <= 0 {
				return refusal.Invalid("%s: a policy needs the type Pods or Percent, "+
					"and a value and periodSeconds above 0", keyHPABehavior)
			}
		}
	}
	return nil
}

// readYAML strictly decodes the YAML or JSON in values[key]. The argument what describes the expected content in the
// error.
func readYAML(values map[string]string, key, what string, into any) error {
	unreadable := func(err error) error {
		return refusal.Invalid("%s: it is not %s in JSON or YAML: %.300v", key, what, err)
	}
	text := []byte(values[key])
	if len(text) == 0 {
		return nil
	}
	if err := safeyaml.Check(text, maxAnnotationBytes); err != nil {
		return unreadable(err)
	}
	var written any
	if err := yaml.UnmarshalStrict(text, &written); err != nil {
		return unreadable(err)
	}
	if HoldsCostlyQuantity(written, "value", "averageValue", "tolerance") {
		return refusal.Invalid("%s: it holds a number that is too long to be a quantity; write it like 500m", key)
	}
	if err := yaml.UnmarshalStrict(text, into); err != nil {
		return unreadable(err)
	}
	return nil
}
