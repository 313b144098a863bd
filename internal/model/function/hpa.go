package function

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

const (
	keyHPAMetrics  = "faas-slice/hpa-metrics"
	keyHPABehavior = "faas-slice/hpa-behavior"
)

var costlyNumber = regexp.MustCompile(`(^|[^\w-])[-+]?[\d.]+[eE][+-]?\d{3}|\d{65}`)

// readHPA fills in all of the HorizontalPodAutoscaler's spec but its target.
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
		// Kubernetes takes a limit for the request where that is missing.
		if request, _ := ParseQuantity(cmp.Or(cmp.Or(f.Deployment.Requests, none).CPU, cmp.Or(f.Deployment.Limits, none).CPU)); request.IsZero() {
			return refusal.Invalid("requests.cpu: it is missing, and with the type %s, %s is a percentage of it; write it like 500m", HPA, LabelTarget)
		}
		spec.Metrics = slices.Insert(spec.Metrics, 0, autoscalingv2.MetricSpec{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{
				Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(math.Ceil(cmp.Or(s.Target, defaultTarget)))),
			}},
		})
	}
	if s.DownWindow > time.Hour {
		return refusal.Invalid("%s: %s is more than the hour that an HPA takes; shorten it", LabelDownWindow, s.DownWindow)
	}
	if s.FixedWindow {
		spec.Behavior = cmp.Or(spec.Behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
		down := cmp.Or(spec.Behavior.ScaleDown, &autoscalingv2.HPAScalingRules{})
		spec.Behavior.ScaleDown, down.StabilizationWindowSeconds = down, cmp.Or(down.StabilizationWindowSeconds, new(int32(s.DownWindow.Seconds())))
	}
	f.HPA = spec
	return nil
}

// checkHPA catches the usual slips. The API server checks the rest, and the status gives its reason.
func checkHPA(spec *autoscalingv2.HorizontalPodAutoscalerSpec) error {
	for _, m := range spec.Metrics {
		if known := []string{"Resource", "ContainerResource", "Pods", "Object", "External"}; !slices.Contains(known, string(m.Type)) {
			return refusal.Invalid("%s: %.80q is not a metric's type; write one of %s", keyHPAMetrics, m.Type, strings.Join(known, ", "))
		}
	}
	behavior := cmp.Or(spec.Behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	for _, rules := range []*autoscalingv2.HPAScalingRules{behavior.ScaleUp, behavior.ScaleDown} {
		for _, p := range cmp.Or(rules, &autoscalingv2.HPAScalingRules{}).Policies {
			if p.Type != autoscalingv2.PodsScalingPolicy && p.Type != autoscalingv2.PercentScalingPolicy || p.Value <= 0 || p.PeriodSeconds <= 0 {
				return refusal.Invalid("%s: a policy needs the type Pods or Percent, and a value and periodSeconds above 0", keyHPABehavior)
			}
		}
	}
	return nil
}

func readYAML(values map[string]string, key, what string, into any) error {
	if costlyNumber.MatchString(values[key]) {
		return refusal.Invalid("%s: it holds a number that is too long to be a quantity; write it like 500m", key)
	}
	if err := yaml.UnmarshalStrict([]byte(values[key]), into); err != nil {
		return refusal.Invalid("%s: it is not %s in JSON or YAML: %.300v", key, what, err)
	}
	return nil
}
