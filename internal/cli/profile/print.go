package profile

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Write prints the table, the chart and the advice.
func (r Report) Write(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "%s on %s, %s\n", r.Function, plain.Text(r.GPUModel), r.Mode)
	if r.Simulated {
		fmt.Fprintln(out, "The GPU is simulated, so these figures say nothing about a real one.")
	}
	fmt.Fprintln(out, "\nSLICE\tAT ONCE\tCALLS/S\tP50\tP99\tPEAK MEMORY\tPER GPU")
	highest := 0.0
	for _, row := range r.Slices {
		highest = max(highest, row.CallsPerSecondPerGPU)
		fmt.Fprintf(out, "%s\t%d\t%s\t%s\t%s\t%s\t%d\n", row.share(), row.Callers, formatRate(row.CallsPerSecond),
			formatSeconds(row.P50Seconds), formatSeconds(row.P99Seconds), row.formatPeakMemory(), row.ReplicasPerGPU)
	}
	fmt.Fprintln(out, "\nCalls a second from a GPU full of them:")
	for _, row := range r.Slices {
		fmt.Fprintf(out, "%s\t%s %s%s\n", row.share(), view.Bar(row.CallsPerSecondPerGPU/highest, 40),
			formatRate(row.CallsPerSecondPerGPU), r.chartNote(row))
	}
	for _, s := range r.Skipped {
		fmt.Fprintf(out, "%s\tnot measured: %s\n", s.ComputeThousandths, plain.Text(s.Reason))
	}
	if r.Best != nil {
		r.writeAdvice(out)
	}
	return out.Flush()
}

// chartNote returns the remark that follows a row's bar in the chart, or "".
func (r Report) chartNote(row Row) string {
	switch {
	case !row.WithinGoal:
		return ", p99 over " + formatSeconds(r.LatencyGoalSeconds)
	case row.ComputeThousandths == r.Best.ComputeThousandths:
		return ", the best"
	}
	return ""
}

func (r Report) writeAdvice(out io.Writer) {
	fmt.Fprintf(out, "\nAsk for %s of a GPU and %s. A replica serves %s calls a second, with a p99 of %s.\n",
		r.Best.share(), r.Best.MemoryBytes, formatRate(r.Best.CallsPerSecond), formatSeconds(r.Best.P99Seconds))
	if r.Replicas > 0 {
		gpus := (r.Replicas + r.Best.ReplicasPerGPU - 1) / r.Best.ReplicasPerGPU
		fmt.Fprintf(out, "Replicas for %s calls a second: %d. GPUs for those: %d.\n",
			formatRate(r.RateGoal), r.Replicas, gpus)
	}
	fmt.Fprintln(out)
	for i, settings := range []map[string]string{r.Labels, r.Annotations} {
		if len(settings) > 0 {
			fmt.Fprintf(out, "    %s:\n", []string{"labels", "annotations"}[i])
		}
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			fmt.Fprintf(out, "      %s: %q\n", key, settings[key])
		}
	}
	if len(r.Remove) > 0 {
		fmt.Fprintf(out, "      # Remove %s.\n", strings.Join(r.Remove, " and "))
	}
	if r.Applied {
		fmt.Fprintln(out, "\nThis is deployed, and faas-cli describe tells whether every replica has room.\n"+
			"Paste it into your own file too, or the next deploy undoes it.")
	}
}

func (r Row) share() slice.Share { return slice.Share(r.ComputeThousandths) }

func (r Row) formatPeakMemory() string {
	if r.PeakMemoryBytes == 0 {
		return "none seen"
	}
	return ((slice.Bytes(r.PeakMemoryBytes) + slice.MiB - 1) / slice.MiB * slice.MiB).String()
}

func formatRate(perSecond float64) string {
	if perSecond >= 100 {
		return fmt.Sprintf("%.0f", perSecond)
	}
	return fmt.Sprintf("%.3g", perSecond)
}

func formatSeconds(seconds float64) string {
	if d := time.Duration(seconds * float64(time.Second)); d >= time.Second {
		return d.Round(10 * time.Millisecond).String()
	}
	return formatRate(seconds*1000) + "ms"
}
