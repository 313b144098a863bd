package function

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// ScaleType is the kind of load by which a function's replica count is scaled.
type ScaleType string

// The values of com.openfaas.scale.type.
const (
	Auto     ScaleType = "auto"
	RPS      ScaleType = "rps"
	Capacity ScaleType = "capacity"
	CPU      ScaleType = "cpu"
	Latency  ScaleType = "latency"
	Timeouts ScaleType = "timeouts"
	HPA      ScaleType = "hpa"
)

// The scaling labels. Each has a flag that sets its default.
const (
	scaleLabelPrefix            = "com.openfaas.scale."
	LabelMin                    = scaleLabelPrefix + "min"
	LabelMax                    = scaleLabelPrefix + "max"
	LabelType                   = scaleLabelPrefix + "type"
	LabelTarget                 = scaleLabelPrefix + "target"
	LabelProportion             = scaleLabelPrefix + "target-proportion"
	LabelZero                   = scaleLabelPrefix + "zero"
	LabelZeroDuration           = scaleLabelPrefix + "zero-duration"
	LabelDownWindow             = scaleLabelPrefix + "down.window"
	defaultTarget               = 50
	defaultSlowAfterForTimeouts = 2 * time.Second
)

var scaleLabels = []string{
	LabelMin, LabelMax, LabelType, LabelTarget, LabelProportion, LabelZero, LabelZeroDuration, LabelDownWindow,
}

// Scaling is a function's autoscaling settings.
type Scaling struct {
	Type ScaleType
	// Min and Max bound the replica count of a function that is not scaled to zero. Min is at least 1, and Max at least
	// Min.
	Min, Max int
	// Target is the load for each replica, in the unit of Type. For Latency it is in seconds. It is 0 if Type needs no
	// target.
	Target float64
	// Proportion is the fraction of Target that the autoscaler aims for.
	Proportion float64
	// Zero allows scaling to zero replicas, and lets an idle replica be stopped for another function that needs its GPU.
	Zero bool
	// ZeroAfter is how long the function must go without a call before it is scaled to zero.
	ZeroAfter time.Duration
	// DownWindow is how long a replica count is kept after the load last needed it.
	DownWindow time.Duration
	// FixedWindow says that a label or a flag set DownWindow, so the autoscaler must not lengthen it.
	FixedWindow bool
}

// HasScalingLabel reports whether any of the scaling labels is set.
func HasScalingLabel(labels map[string]string) bool {
	return slices.ContainsFunc(scaleLabels, func(key string) bool { return strings.TrimSpace(labels[key]) != "" })
}

// ReadScaling parses a function's scaling labels. A label that is not set takes the operator's default.
func (l Limits) ReadScaling(labels map[string]string) (Scaling, error) {
	s := Scaling{
		Type: Auto, Min: 1, Max: min(20, l.Replicas), Proportion: 0.9,
		ZeroAfter: 15 * time.Minute, DownWindow: 30 * time.Second,
	}
	// A minimum of 0 means scaling to zero, unless the label for that or a later minimum says otherwise.
	zeroByMinimum := false
	for _, layer := range []map[string]string{l.ScaleDefaults, labels} {
		layer = maps.Clone(layer)
		maps.DeleteFunc(layer, func(_, value string) bool { return strings.TrimSpace(value) == "" })
		if layer[LabelMin] != "" || layer[LabelZero] != "" {
			zeroByMinimum = isZero(layer[LabelMin]) && layer[LabelZero] == ""
		}
		s.FixedWindow = s.FixedWindow || layer[LabelDownWindow] != ""
		if err := cmp.Or(
			s.readRange(layer, l),
			s.readTarget(layer),
			readNumber(layer, LabelProportion, &s.Proportion),
			readBool(layer, LabelZero, &s.Zero),
			readDuration(layer, LabelZeroDuration, &s.ZeroAfter),
			readDurationOrZero(layer, LabelDownWindow, &s.DownWindow),
		); err != nil {
			return s, err
		}
	}
	s.Zero = s.Zero || zeroByMinimum
	// A function starts with one replica even if its minimum is 0, as it does on OpenFaaS.
	s.Min = max(s.Min, 1)
	s.Max = max(s.Max, s.Min)
	const maxProportion = 2
	switch {
	case s.Type == HPA && l.OneMachine:
		return s, refusal.Invalid("%s: %s hands scaling to Kubernetes' HorizontalPodAutoscaler, "+
			"which one machine does not have; write %s to scale by CPU use",
			LabelType, HPA, CPU)
	case s.Proportion > maxProportion:
		return s, refusal.Invalid("%s: %v is a share of the target, and no percentage; write it like 0.9",
			LabelProportion, s.Proportion)
	case s.Target > 0:
	case s.Type == RPS, s.Type == Capacity, s.Type == CPU:
		s.Target = defaultTarget
	case s.Type == Latency:
		return s, refusal.Invalid("%s: it is missing, and the type %s needs it; "+
			"write the p95 to stay under, such as 200ms", LabelTarget, Latency)
	}
	return s, nil
}

// isZero tells whether a label's value is the count 0.
func isZero(text string) bool {
	count, err := strconv.Atoi(strings.TrimSpace(text))
	return err == nil && count == 0
}

// readRange parses the minimum and the maximum. A default minimum is lowered if it is above a maximum that labels set.
func (s *Scaling) readRange(labels map[string]string, limits Limits) error {
	if err := cmp.Or(
		readCount(labels, LabelMin, &s.Min), limits.CheckReplicas(LabelMin, uint64(s.Min)),
		readCount(labels, LabelMax, &s.Max), limits.CheckReplicas(LabelMax, uint64(s.Max)),
	); err != nil || labels[LabelMax] == "" || s.Max == 0 || s.Min <= s.Max {
		return err
	}
	if labels[LabelMin] != "" {
		return refusal.Invalid("%s (%d) is above %s (%d); lower the minimum or raise the maximum",
			LabelMin, s.Min, LabelMax, s.Max)
	}
	s.Min = s.Max
	return nil
}

// readTarget parses the scaling type and its target. If labels choose another type than the default, the default target
// is dropped, since each type has its own unit.
func (s *Scaling) readTarget(labels map[string]string) error {
	switch written := ScaleType(strings.ToLower(strings.TrimSpace(labels[LabelType]))); written {
	case s.Type:
	case "":
		if s.Type == Auto && labels[LabelTarget] != "" {
			s.Type = RPS
		}
	case Auto, RPS, Capacity, CPU, Latency, Timeouts, HPA:
		s.Type, s.Target = written, 0
	default:
		return refusal.Invalid("%s: %q is not a type; write %s, %s, %s, %s, %s, %s or %s",
			LabelType, labels[LabelType], Auto, RPS, Capacity, CPU, Latency, Timeouts, HPA)
	}
	text := strings.TrimSpace(labels[LabelTarget])
	switch {
	case text == "":
	case s.Type == Latency:
		target, err := time.ParseDuration(text)
		if err != nil || target <= 0 {
			return refusal.Invalid("%s: %q is not a time with its unit, which the type %s needs; write it like 200ms",
				LabelTarget, text, Latency)
		}
		s.Target = target.Seconds()
	case s.Type == CPU:
		return readNumber(map[string]string{LabelTarget: strings.TrimSuffix(text, "m")}, LabelTarget, &s.Target)
	default:
		return readNumber(labels, LabelTarget, &s.Target)
	}
	return nil
}

// lateAfter returns the call duration that the scaling type counts as too long, or 0 if the type ignores durations.
func (f *Function) lateAfter() time.Duration {
	switch f.Scaling.Type {
	case Latency:
		return time.Duration(f.Scaling.Target * float64(time.Second))
	case Timeouts:
		return f.SlowAfter
	}
	return 0
}

// ineffectiveScalingSettings returns a note for each scaling label or HPA annotation that is set but has no effect.
func (f *Function) ineffectiveScalingSettings() (notes []string) {
	s, labels := f.Scaling, *f.Deployment.Labels
	for _, key := range sortedKeys(labels) {
		switch {
		case strings.HasPrefix(key, scaleLabelPrefix) && !slices.Contains(scaleLabels, key):
			notes = append(notes, key+" is ignored, as there is no such setting")
		case key == LabelTarget && s.Type == Auto, key == LabelZero && s.Zero && s.Type == HPA,
			key == LabelProportion && s.Type != RPS && s.Type != Capacity && s.Type != CPU:
			notes = append(notes, key+" is ignored, as the type is "+string(s.Type))
		}
	}
	for _, key := range []string{keyHPAMetrics, keyHPABehavior} {
		if (*f.Deployment.Annotations)[key] != "" && s.Type != HPA {
			notes = append(notes, key+" is ignored, as the type is "+string(s.Type))
		}
	}
	return notes
}
