package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// plugin is the kubelet device plugin for one GPU. It offers one unit for each replica that the GPU can take. It also
// mounts what a container needs, so that function pods need no hostPath volume and no privilege.
type plugin struct {
	api.UnimplementedDevicePluginServer
	mps gpu.MPS
	// dir is the kubelet's directory for device plugins.
	dir string
	log *slog.Logger
	// needsMPS reports whether a container that starts now must wait for the MPS daemon.
	needsMPS func() bool
	driver   *gpu.Driver
	specs    devicename.SpecDir
}

func (a *agent) newPlugin(ctx context.Context, card model.GPU) *plugin {
	return &plugin{
		mps: a.mps(card.UUID), dir: a.PluginDir, log: a.Log, driver: a.Driver, specs: devicename.SpecDir(a.CDIDir),
		needsMPS: func() bool { return !card.NoMPS && !a.isTemporalGPU(ctx, card.UUID) },
	}
}

// run serves until the context ends, and registers again whenever the kubelet restarts.
func (p *plugin) run(ctx context.Context) {
	for {
		if err := p.serve(ctx); err != nil && ctx.Err() == nil {
			p.log.Error("offering a GPU to the kubelet", "gpu", p.mps.UUID, "error", err)
		}
		if !pause.For(ctx, time.Second) {
			return
		}
	}
}

// serve serves and registers the plugin. It returns when the plugin's socket has been deleted, which is how a restarted
// kubelet tells its plugins to register again.
func (p *plugin) serve(ctx context.Context) error {
	socket := filepath.Join(p.dir, "faas-slice-"+p.mps.UUID+".sock")
	if err := os.RemoveAll(socket); err != nil {
		return err
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	api.RegisterDevicePluginServer(server, p)
	var serving sync.WaitGroup
	// If Serve fails it closes the listener, which deletes the socket, and so the loop below has the plugin restarted.
	serving.Go(func() { _ = server.Serve(listener) })
	defer serving.Wait()
	defer server.Stop()

	if err := p.register(ctx, filepath.Base(socket)); err != nil {
		return err
	}
	for {
		if !pause.For(ctx, time.Second) {
			return nil
		}
		if _, err := os.Stat(socket); errors.Is(err, os.ErrNotExist) {
			return nil
		}
	}
}

func (p *plugin) register(ctx context.Context, socket string) error {
	target := "unix://" + filepath.Join(p.dir, "kubelet.sock")
	kubelet, err := grpc.NewClient(target, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer kubelet.Close()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, err = api.NewRegistrationClient(kubelet).Register(ctx, &api.RegisterRequest{
		Version: api.Version, Endpoint: socket, ResourceName: string(kubeobject.GPUResourceName(p.mps.UUID)),
		Options: &api.DevicePluginOptions{PreStartRequired: true},
	})
	return err
}

func (*plugin) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{PreStartRequired: true}, nil
}

// ListAndWatch sends the kubelet a fixed list of interchangeable units, and keeps the stream open.
func (*plugin) ListAndWatch(_ *api.Empty, stream grpc.ServerStreamingServer[api.ListAndWatchResponse]) error {
	units := make([]*api.Device, placement.MaxReplicas)
	for i := range units {
		units[i] = &api.Device{ID: strconv.Itoa(i), Health: api.Healthy}
	}
	if err := stream.Send(&api.ListAndWatchResponse{Devices: units}); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

// usesCDI reports whether containers get the GPU as a CDI (Container Device Interface) device. A simulated GPU never is
// one, because it has no device node.
func (p *plugin) usesCDI() bool { return !p.driver.Simulated && p.specs.HasManagementSpec() }

// Allocate tells the kubelet which mounts and devices a container gets. It never fails, because the kubelet would then
// fail the pod permanently. Any work that can fail is done in PreStartContainer.
//
// A pod on several GPUs gets the answers of all their plugins. The kubelet keeps only one of the mounts of MPS's pipes,
// and logs the conflict. That does no harm, as such a pod does not use MPS.
func (p *plugin) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	response := &api.AllocateResponse{}
	for range request.GetContainerRequests() {
		pipes := &api.Mount{HostPath: p.mps.Pipes(), ContainerPath: sliceenv.ContainerPipes}
		container := &api.ContainerAllocateResponse{Mounts: []*api.Mount{pipes}}
		if p.usesCDI() {
			container.CdiDevices = []*api.CDIDevice{{Name: devicename.CDI(p.mps.UUID)}}
		} else {
			// NVIDIA's container toolkit reads this mount as a request for the GPU.
			gpuRequest := &api.Mount{HostPath: os.DevNull, ContainerPath: devicename.VolumeMount(p.mps.UUID), ReadOnly: true}
			container.Mounts = append(container.Mounts, gpuRequest)
		}
		response.ContainerResponses = append(response.ContainerResponses, container)
	}
	return response, nil
}

func (p *plugin) defineCDIDevice() error {
	device, ret := p.driver.Library.DeviceGetHandleByUUID(p.mps.UUID)
	var minor int
	if ret == nvml.SUCCESS {
		minor, ret = device.GetMinorNumber()
	}
	if ret != nvml.SUCCESS {
		return fmt.Errorf("NVML cannot name the device node of %s: %w; run faas-slice doctor in this node's agent pod",
			p.mps.UUID, ret)
	}
	return p.specs.Define(p.mps.UUID, minor)
}

// PreStartContainer defines the CDI device if one is used, and delays the container's start until MPS accepts clients.
// After an error, the kubelet shows the error in the pod's status and tries again.
func (p *plugin) PreStartContainer(ctx context.Context, _ *api.PreStartContainerRequest) (*api.PreStartContainerResponse, error) {
	if p.usesCDI() {
		if err := p.defineCDIDevice(); err != nil {
			return nil, err
		}
	}
	// The kubelet may learn of a temporal pod, which needs no MPS, a moment before the agent's cache does. So needsMPS
	// is called again after each wait.
	const maxAttempts = 10
	for attempt := 1; p.needsMPS(); attempt++ {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		err := p.mps.Await(ctx)
		cancel()
		if err == nil {
			break
		}
		if attempt == maxAttempts {
			return nil, fmt.Errorf("%w; look at this node's faas-slice-mps pod", err)
		}
	}
	return &api.PreStartContainerResponse{}, nil
}
