package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/cli/simulate"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

func newSimulate() *cobra.Command {
	var gpus, namespace string
	nodes := newSimulateKind("nodes", "sim-node", "metadata.labels.topology.kubernetes.io/zone=a",
		func(o simulate.Options) (*simulate.Set, error) { return simulate.Nodes(o, gpus) })
	nodes.Flags().StringVar(&gpus, "gpus", "8x80Gi", "GPUs of each new node, such as 1x80Gi,4x16Gi")
	functions := newSimulateKind("functions", "sim-fn", "spec.replicas=5",
		func(o simulate.Options) (*simulate.Set, error) { return simulate.Functions(o, namespace) })
	functions.Flags().StringVarP(&namespace, "namespace", "n", function.DefaultNamespace, "namespace of the functions")

	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Try a fleet that you do not own, with made-up nodes and functions in a real cluster",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(nodes, functions)
	return cmd
}

// newSimulateKind returns the subcommand of "simulate" for one kind of object, "nodes" or "functions".
func newSimulateKind(
	plural, defaultName, exampleParam string, newSet func(simulate.Options) (*simulate.Set, error),
) *cobra.Command {
	var (
		o            = simulate.Options{Name: defaultName}
		dryRun       bool
		loadingRules = clientcmd.NewDefaultClientConfigLoadingRules()
		overrides    clientcmd.ConfigOverrides
	)
	cmd := &cobra.Command{
		Use:   plural + " [SET] --replicas COUNT",
		Short: fmt.Sprintf("Bring a set of simulated %s (default %s) to a count", plural, defaultName),
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				o.Name = args[0]
			}
			if !dryRun && !cmd.Flags().Changed("replicas") {
				return fmt.Errorf("--replicas is missing: say how many %s the set should have, or 0 to remove it", plural)
			}
			set, err := newSet(o)
			if err != nil {
				return err
			}
			if dryRun {
				return set.Example(cmd.OutOrStdout())
			}
			c, err := connectAsUser(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loadingRules, &overrides))
			if err != nil {
				return err
			}
			progress := simulate.Progress{Out: os.Stderr, Terminal: term.IsTerminal(int(os.Stderr.Fd()))}
			return set.Scale(cmd.Context(), c, progress)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.Replicas, "replicas", 0, "how many "+plural+" the set should have; 0 removes it")
	flags.IntVar(&o.SerialLength, "serial-length", 4, "least number of digits in a name")
	flags.StringVar(&o.Template, "template", "",
		"file with one object, as a Go template with Name, Namespace, Index and AddCIDR")
	flags.StringArrayVar(&o.Params, "param", nil,
		"path=value to set over the template, such as "+exampleParam+"; may be repeated")
	flags.BoolVar(&dryRun, "dry-run", false, "print one example and touch nothing")
	flags.StringVar(&loadingRules.ExplicitPath, "kubeconfig", "", "kubeconfig file, if not $KUBECONFIG or ~/.kube/config")
	flags.StringVar(&overrides.CurrentContext, "context", "", "kubeconfig context, if not the current one")
	return cmd
}

// connectAsUser returns a client with the credentials of the user's kubeconfig. The client has no cache and no rate
// limit, because package simulate limits its own concurrency.
func connectAsUser(kubeconfig clientcmd.ClientConfig) (client.Client, error) {
	config, err := kubeconfig.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; set $KUBECONFIG or --kubeconfig, or try --dry-run")
	} else if err != nil {
		return nil, fmt.Errorf("finding the cluster (--kubeconfig, --context): %w", err)
	}
	// klog is silenced, because it would repeat each returned error once for every concurrent writer.
	klog.SetLogger(logr.Discard())
	config.QPS = -1
	config.Timeout = time.Minute
	config.WarningHandler = rest.NewWarningWriter(os.Stderr, rest.WarningWriterOptions{Deduplicate: true})
	scheme, err := kubeclient.NewScheme()
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}
