//go:build toolkit

package toolkit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// replica gives a container with the variables of a replica on those cards, or on the CPU where there are none.
func replica(uuids ...string) *oci.Spec {
	var booking *model.Booking
	if len(uuids) > 0 {
		booking = &model.Booking{GPUs: uuids, Size: slice.Size{Memory: 4 * slice.GiB}}
	}
	// The toolkit gives every GPU to an image with CUDA_VERSION, unless it is told otherwise.
	container := withEnv("CUDA_VERSION=12.8.0")
	for name, value := range sliceenv.For(booking, model.GPU{TotalMemory: 16 * slice.GiB}, sliceenv.ContainerPipes) {
		container.Process.Env = append(container.Process.Env, name+"="+value)
	}
	return container
}

func withEnv(env ...string) *oci.Spec {
	return &oci.Spec{Version: oci.Version, Process: &oci.Process{Env: env, Capabilities: &oci.LinuxCapabilities{}}, Linux: &oci.Linux{}}
}

// podReplica adds the mount that each card's device plugin gives where it uses no CDI device.
func podReplica(uuids ...string) *oci.Spec {
	container := replica(uuids...)
	for _, uuid := range uuids {
		container.Mounts = append(container.Mounts, oci.Mount{Source: os.DevNull, Destination: devicename.VolumeMount(uuid)})
	}
	return container
}

// daemon gives a container of the chart's DaemonSets, which are privileged and ask for all GPUs.
func daemon() *oci.Spec {
	container := withEnv("NVIDIA_VISIBLE_DEVICES=all")
	container.Process.Capabilities.Bounding = []string{"CAP_SYS_ADMIN"}
	return container
}

func nodesOf(container *oci.Spec) []string {
	var paths []string
	for _, device := range container.Linux.Devices {
		paths = append(paths, device.Path)
	}
	slices.Sort(paths)
	return paths
}

func (m *machine) wantFiles(container *oci.Spec, names ...string) {
	m.Helper()
	for _, name := range names {
		if !slices.ContainsFunc(container.Mounts, func(mount oci.Mount) bool {
			return filepath.Base(mount.Destination) == name && strings.HasPrefix(mount.Source, m.root)
		}) {
			m.Errorf("the driver's %s is not among %+v", name, container.Mounts)
		}
	}
}

// wantOnly checks that a container has the driver, and the one card with that minor number.
func (m *machine) wantOnly(container *oci.Spec, minor int) {
	m.Helper()
	want := []string{"/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", fmt.Sprint("/dev/nvidia", minor), "/dev/nvidiactl"}
	if got := nodesOf(container); !slices.Equal(got, want) {
		m.Errorf("the container has the devices %q, and not %q", got, want)
	}
	m.wantFiles(container, "libcuda.so."+driverVersion)
	updates := 0
	for _, hook := range container.Hooks.CreateContainer {
		if slices.Contains(hook.Args, "update-ldcache") {
			updates++
		}
	}
	if updates != 1 {
		m.Errorf("%d hooks update the linker's cache", updates)
	}
}

// wantBoth checks that a container has the driver and both cards.
func (m *machine) wantBoth(container *oci.Spec) {
	m.Helper()
	want := []string{"/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidiactl"}
	if got := nodesOf(container); !slices.Equal(got, want) {
		m.Errorf("the container has the devices %q, and not %q", got, want)
	}
	m.wantFiles(container, "libcuda.so."+driverVersion)
}

func (m *machine) mustCreate(container *oci.Spec) *oci.Spec {
	m.Helper()
	created, err := m.create(container)
	must(m.T, err)
	return created
}

// wantCPUAndDaemon checks that a replica on the CPU gets nothing, and that a DaemonSet gets every card and MPS.
func (m *machine) wantCPUAndDaemon() {
	m.Helper()
	if created := m.mustCreate(replica()); len(nodesOf(created))+len(created.Mounts) > 0 {
		m.Errorf("a replica on the CPU has %q and %+v", nodesOf(created), created.Mounts)
	}
	m.wantAll(m.mustCreate(daemon()))
}

func (m *machine) wantAll(container *oci.Spec) {
	m.Helper()
	if nodes := nodesOf(container); !slices.Contains(nodes, "/dev/nvidia0") || !slices.Contains(nodes, "/dev/nvidia1") {
		m.Errorf("a DaemonSet has %q", nodes)
	}
	m.wantFiles(container, "libnvidia-ml.so."+driverVersion, "nvidia-cuda-mps-control", "nvidia-cuda-mps-server")
}

// plainAndHardened runs a test with a toolkit that reads the variable, and with one that reads only mounts.
func plainAndHardened(t *testing.T, s setup, test func(*machine)) {
	for _, s.hardened = range []bool{false, true} {
		t.Run(fmt.Sprintf("%s,hardened=%t", s.mode, s.hardened), func(t *testing.T) { test(newMachine(t, s)) })
	}
}

func TestPodsUnderAPlainToolkit(t *testing.T) {
	for _, mode := range []string{"auto", "jit-cdi", "cdi"} {
		plainAndHardened(t, setup{mode: mode, defaultKind: "nvidia.com/gpu"}, func(m *machine) {
			if mode == "cdi" {
				m.generateSpec("nvml", "nvidia.com")
			}
			if m.specs.HasManagementSpec() {
				m.Error("the machine is taken for the GPU Operator's")
			}
			m.wantOnly(m.mustCreate(podReplica(card)), cardMinor)
			m.wantBoth(m.mustCreate(podReplica(card, other)))
			m.wantCPUAndDaemon()
		})
	}
}

func TestPodsUnderALegacyToolkit(t *testing.T) {
	plainAndHardened(t, setup{mode: "legacy"}, func(m *machine) {
		for want, container := range map[string]*oci.Spec{
			card: podReplica(card), card + "," + other: podReplica(card, other), "": replica(), "all": daemon(),
		} {
			created := m.mustCreate(container)
			if got := m.hookDevices(created); got != want || len(created.Hooks.Prestart) != 1 { //nolint:staticcheck // The toolkit's choice.
				m.Errorf("the hook asks for %q and not %q, among %+v", got, want, created.Hooks)
			}
		}
	})
}

var operator = setup{mode: "cdi", defaultKind: "management.nvidia.com/gpu"}

func TestPodsUnderTheGPUOperator(t *testing.T) {
	plainAndHardened(t, operator, func(m *machine) {
		m.generateSpec("management", "management.nvidia.com")
		if !m.specs.HasManagementSpec() {
			m.Fatal("the Operator's spec is not found")
		}
		if _, err := m.create(podReplica(card)); !strings.Contains(fmt.Sprint(err), "unresolvable CDI devices") {
			m.Errorf("a bare UUID gives %v, so the CDI device may no longer be needed", err)
		}

		minors := map[string]int{card: cardMinor, other: otherMinor}
		for uuid, minor := range minors {
			must(m.T, m.specs.Define(uuid, minor))
		}
		for uuid, minor := range minors {
			container := replica(uuid)
			m.inject(container, devicename.CDI(uuid))
			// With the NRI plugin, runc gets the container as it is now. Without, NVIDIA's runtime sees it first.
			m.wantOnly(container, minor)
			m.wantOnly(m.mustCreate(container), minor)
		}
		both := replica(card, other)
		m.inject(both, devicename.CDI(card))
		m.inject(both, devicename.CDI(other))
		m.wantBoth(both)
		m.wantBoth(m.mustCreate(both))
		m.wantCPUAndDaemon()
	})
}

func TestDaemonSetsAnnotationNamesTheOperatorsDevice(t *testing.T) {
	chart, err := os.ReadFile("../../yaml/faas-slice.yaml")
	must(t, err)
	m := newMachine(t, operator)
	m.generateSpec("management", "management.nvidia.com")
	for _, name := range []string{"agent", "mps"} {
		_, rest, _ := strings.Cut(string(chart), "nvidia.cdi.k8s.io/container."+name+": ")
		device, _, _ := strings.Cut(rest, "\n")
		container := daemon()
		m.inject(container, device)
		m.wantAll(container)
	}
}

func TestDockerAndPodman(t *testing.T) {
	m := newMachine(t, setup{mode: "auto", defaultKind: "nvidia.com/gpu"})
	m.generateSpec("nvml", "nvidia.com")

	container := replica(card)
	m.inject(container, strings.TrimPrefix(devicename.PodmanFlag(card), "--device="))
	m.wantOnly(container, cardMinor)

	m.inject(container, strings.TrimPrefix(devicename.PodmanFlag(other), "--device="))
	m.wantBoth(container)

	// Docker either appends the variable and runs the hook, or makes a CDI name of the same ID.
	id := strings.TrimPrefix(devicename.DockerFlag(card), "--gpus=device=")
	container = replica(card)
	container.Process.Env = append(container.Process.Env, "NVIDIA_VISIBLE_DEVICES="+id)
	if got := m.hookDevices(container); got != card {
		t.Errorf("the hook asks for %q", got)
	}
	container = replica(card)
	m.inject(container, "nvidia.com/gpu="+id)
	m.wantOnly(container, cardMinor)
}
