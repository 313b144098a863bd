package cli

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// scaleFlags lists the flags that set the default of each scaling label. A flag's value is parsed as the label's would
// be.
var scaleFlags = []struct{ label, flag, usage string }{
	{function.LabelProportion, "scale-target-proportion", "the `share` of the target to aim for (default 0.9)"},
	{function.LabelZeroDuration, "scale-zero-duration", "the `time` without a call before it scales to zero (default 15m)"},
	{function.LabelMin, "scale-min", "the least `count` of replicas (default 1)"},
	{function.LabelMax, "scale-max", "the greatest `count` of replicas; 0 is the same as the minimum (default 20)"},
	{function.LabelType, "scale-type",
		"the `type` of load to scale by: auto, rps, capacity, cpu, latency, timeouts or hpa (default auto)"},
	{function.LabelTarget, "scale-target", "the `load` for each replica, for functions of the default type"},
	{function.LabelZero, "scale-zero", "scale to zero while idle"},
	{function.LabelDownWindow, "scale-down-window",
		"the `time` that a count is kept after it was last needed (default 30s)"},
}

func (o *serverOptions) addScaleFlags(flags *pflag.FlagSet) {
	o.functions.ScaleDefaults = map[string]string{}
	for _, f := range scaleFlags {
		add := flags.Func
		if f.label == function.LabelZero {
			add = flags.BoolFunc
		}
		add(f.flag, "unless a function's label says otherwise, "+f.usage, func(value string) error {
			o.functions.ScaleDefaults[f.label] = value
			return nil
		})
	}
}

// checkScaleFlags validates the scaling flags with the labels' parser, and makes its error name flags in place of
// labels.
func (o *serverOptions) checkScaleFlags() error {
	if _, err := o.functions.ReadScaling(nil); err != nil {
		var names []string
		for _, f := range scaleFlags {
			names = append(names, f.label, "--"+f.flag)
		}
		return errors.New(strings.NewReplacer(names...).Replace(err.Error()))
	}
	return nil
}
