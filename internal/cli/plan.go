package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/faas-slice/faas-slice/internal/cli/plan"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
	"github.com/faas-slice/faas-slice/internal/model"
)

type planOptions struct {
	remoteOptions
	files      []string
	gpus       string
	parkMemory string
}

func newPlan() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use:   "plan -f FILE...",
		Short: "Show where the replicas of stacks and SharePods would go, and whether they fit",
		Long: "Show where the replicas of stacks and SharePods would go. It changes nothing, " +
			"and fails if anything is invalid or does not fit.",
		RunE: func(cmd *cobra.Command, args []string) error {
			o.files = append(o.files, args...)
			if len(o.files) == 0 {
				return errors.New("no file is named; write -f stack.yml")
			}
			var input plan.Input
			for _, file := range o.files {
				if file == "-" {
					input.Read("standard input", cmd.InOrStdin())
				} else {
					input.ReadFile(file)
				}
			}
			target, err := o.target(cmd.Context(), &input, cmd.Flags().Changed("gpus"))
			if err != nil {
				return err
			}
			if o.parkMemory != "" {
				budget, err := model.ParseParkMemory(o.parkMemory)
				if err != nil {
					return fmt.Errorf("--park-memory: %w", err)
				}
				target.SetParkMemory(budget)
			}
			report := plan.Make(input, target)
			err = o.print(cmd.OutOrStdout(), report)
			report.WriteProblems(cmd.ErrOrStderr())
			return cmp.Or(err, report.Err())
		},
	}
	o.addFlags(cmd.Flags())
	cmd.Flags().StringArrayVarP(&o.files, "file", "f", nil, "a stack.yml or a file of manifests; - is standard input")
	cmd.Flags().StringVar(&o.gpus, "gpus", "",
		"plan on empty GPUs, such as 2x16Gi or 1x80Gi:H100,4x16Gi:T4 (default: a running provider's)")
	cmd.Flags().StringVar(&o.parkMemory, "park-memory", "",
		"host memory for parked replicas on each machine, such as 64Gi or 0 (default: the provider's; with --gpus, no limit)")
	return cmd
}

// target returns what to plan on: the empty GPUs that --gpus lists if hypothetical is set, or else a running provider's
// fleet.
func (o *planOptions) target(ctx context.Context, input *plan.Input, hypothetical bool) (target plan.Target, err error) {
	if hypothetical {
		gpus, err := parseHypotheticalGPUs(o.gpus)
		if err != nil {
			return target, fmt.Errorf("--gpus: %w", err)
		}
		target = plan.OnGPUs(gpus)
		target.Default = offlineDefaults(ctx, gpus)
		return target, nil
	}
	provider, err := o.connect()
	if err == nil {
		target.Fleet, err = provider.Fleet(ctx, "")
	}
	if err != nil {
		return target, fmt.Errorf("%w. To plan with no provider, add --gpus 2x16Gi", err)
	}
	target.Default = providersDefaults(ctx, provider)
	if o.gateway == "" {
		input.WarnOfOtherGateways(provider.URL)
	}
	return target, nil
}

// parseHypotheticalGPUs parses a list in the format of --simulate-gpus, in which each item may also end in ":MODEL".
func parseHypotheticalGPUs(list string) (gpus []model.GPU, err error) {
	for item := range strings.SplitSeq(list, ",") {
		item, gpuModel, _ := strings.Cut(item, ":")
		count, memory, err := simulated.ParseItem(item)
		if err != nil {
			return nil, err
		}
		if len(gpus)+count > plan.MaxReplicas {
			return nil, fmt.Errorf("it lists more than the limit of %d", plan.MaxReplicas)
		}
		for range count {
			gpus = append(gpus, model.GPU{
				UUID:        fmt.Sprint("GPU-", len(gpus)),
				Model:       cmp.Or(strings.TrimSpace(gpuModel), "unnamed"),
				Memory:      memory,
				TotalMemory: memory,
			})
		}
	}
	return gpus, nil
}
