package cli

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/agent"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/internal/traffic/server"
)

// noDriverInPodAdvice is added to the error when the pod of a DaemonSet cannot open NVIDIA's driver.
const noDriverInPodAdvice = "the node needs NVIDIA's driver and container toolkit, " +
	"and this pod the toolkit's runtime class " +
	"(the chart's gpus.runtimeClassName); with the GPU Operator's NRI plugin, add this pod's namespace to " +
	"NRI_MANAGEMENT_CDI_DEVICE_NAMESPACES in the Operator's toolkit.env instead"

func addMPSDirFlag(flags *pflag.FlagSet, into *string) {
	flags.StringVar(into, "mps-dir", "/run/faas-slice/mps",
		"folder for the MPS daemons' pipes and logs; the same path as on the host")
}

func newAgent() *cobra.Command {
	var (
		cluster              clusterOptions
		driver               driverOptions
		config               = agent.Config{Liveness: &agent.Liveness{}, Enforcers: &gpu.Enforcers{}}
		healthAddress, podIP string
	)
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Offer a cluster node's GPUs, and watch over the replicas on them",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx := cmd.Context()
			config.Driver, err = driver.open(config.Node)
			if err != nil && driver.simulate != "" {
				return err
			} else if err != nil {
				return fmt.Errorf("%w; %s", err, noDriverInPodAdvice)
			}
			config.Log = newLog()
			listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", healthAddress)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --health-listen", err)
			}
			routes := http.NewServeMux()
			routes.Handle("/healthz", config.Liveness)
			routes.Handle("/metrics", metrics.NodeHandler(config.Enforcers.Reports, metrics.Output(queuedStderr)))
			routes.HandleFunc(kubeclient.UtilizationPath, func(w http.ResponseWriter, _ *http.Request) {
				// The write fails only if the provider has hung up, and the provider polls again.
				_ = json.NewEncoder(w).Encode(config.Enforcers.Use())
			})
			if podIP != "" {
				config.Address = net.JoinHostPort(podIP, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
			}
			probes := server.New(ctx, routes, server.DefaultLimits(), config.Log)
			defer probes.Close()
			go func() { _ = probes.Serve(listener) }() // Serve returns, always with an error, at the deferred Close.
			connection, err := cluster.connect(ctx, ctx, config.Node, config.Log, agent.Kinds())
			if err != nil {
				return err
			}
			config.Client, config.Live = connection.GetClient(), connection.GetAPIReader()
			return agent.Run(ctx, connection.GetCache(), config)
		},
	}
	flags := cmd.Flags()
	cluster.addFlags(flags)
	driver.addFlags(flags)
	addMPSDirFlag(flags, &config.MPSRoot)
	flags.StringVar(&config.Node, "node", "", "name of this node")
	flags.StringVar(&config.PluginDir, "plugin-dir", deviceplugin.DevicePluginPath,
		"the kubelet's folder for device plugins")
	flags.StringVar(&config.CDIDir, "cdi-dir", devicename.DefaultSpecDir, "the node's folder for generated CDI specs")
	flags.StringVar(&healthAddress, "health-listen", ":8083", "address to answer the kubelet's probes and Prometheus on")
	flags.StringVar(&podIP, "pod-ip", "", "address of this pod, at which the providers ask how busy its GPUs are")
	cobra.CheckErr(cmd.MarkFlagRequired("node"))
	return cmd
}

func newMPS() *cobra.Command {
	var (
		driver driverOptions
		root   string
	)
	cmd := &cobra.Command{
		Use:   "mps",
		Short: "Run an MPS daemon for each GPU that the node's agent offers",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opened, err := driver.open("")
			if err != nil && driver.simulate != "" {
				return err
			} else if err != nil {
				return fmt.Errorf("%w; %s", err, noDriverInPodAdvice)
			}
			log := newLog()
			if opened.Control == nil {
				log.Warn("nvidia-cuda-mps-control is not installed, so this node takes temporal slices only")
				<-cmd.Context().Done()
				return nil
			}
			gpu.SuperviseAll(cmd.Context(), opened.Control, root, log)
			return nil
		},
	}
	driver.addFlags(cmd.Flags())
	addMPSDirFlag(cmd.Flags(), &root)
	return cmd
}
