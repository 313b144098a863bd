package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model"
)

// thirdCard is an NVML whose every card has the device node /dev/nvidia2.
type thirdCard struct {
	gpu.Library
	nvml.Device
}

func (c thirdCard) DeviceGetHandleByUUID(string) (nvml.Device, nvml.Return) { return c, nvml.SUCCESS }
func (thirdCard) GetMinorNumber() (int, nvml.Return)                        { return 2, nvml.SUCCESS }

// cdiNode is a plugin of the card GPU-a, with a folder of CDI specs of its own.
type cdiNode struct {
	*plugin
	t *testing.T
}

func newCDINode(t *testing.T) cdiNode {
	a := &agent{Config: Config{Driver: &gpu.Driver{Library: thirdCard{}}, CDIDir: t.TempDir()}}
	return cdiNode{a.newPlugin(t.Context(), model.GPU{UUID: "GPU-a", NoMPS: true}), t}
}

func (n cdiNode) writeManagementSpec(text string) {
	if err := os.WriteFile(filepath.Join(string(n.specs), "management.nvidia.com-gpu.yaml"), []byte(text), 0o600); err != nil {
		n.t.Fatal(err)
	}
}

// allocated lists the CDI devices and the mounts that a container gets.
func (n cdiNode) allocated() string {
	response, err := n.Allocate(n.t.Context(), &api.AllocateRequest{ContainerRequests: []*api.ContainerAllocateRequest{{}}})
	if err != nil {
		n.t.Fatal(err)
	}
	var names []string
	for _, device := range response.GetContainerResponses()[0].GetCdiDevices() {
		names = append(names, device.GetName())
	}
	for _, mount := range response.GetContainerResponses()[0].GetMounts() {
		names = append(names, mount.GetContainerPath())
	}
	return strings.Join(names, " ")
}

func managementSpec(node, driver string) string {
	return fmt.Sprintf(`{cdiVersion: 0.5.0, devices: [{name: all, containerEdits: {deviceNodes: [{path: /dev/nvidia0}, {path: %s}]}}],
  containerEdits: {mounts: [{hostPath: /libcuda.so.%s}]}}`, node, driver)
}

func TestOnlyARealCardUnderTheOperatorIsACDIDevice(t *testing.T) {
	const byMount = sliceenv.ContainerPipes + " /var/run/nvidia-container-devices/GPU-a"
	node := newCDINode(t)
	if got := node.allocated(); got != byMount {
		t.Errorf("with a plain toolkit a container gets %s", got)
	}
	node.writeManagementSpec(managementSpec("/dev/nvidia2", "580"))
	if got := node.allocated(); got != "faas-slice/gpu=GPU-a "+sliceenv.ContainerPipes {
		t.Errorf("under the Operator a container gets %s", got)
	}
	node.driver.Simulated = true
	if got := node.allocated(); got != byMount {
		t.Errorf("with a simulated card a container gets %s", got)
	}
}

func TestCDIDeviceFollowsTheDriver(t *testing.T) {
	node := newCDINode(t)
	for _, driver := range []string{"580", "595"} {
		node.writeManagementSpec(managementSpec("/dev/nvidia2", driver))
		if _, err := node.PreStartContainer(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		written, err := os.ReadFile(filepath.Join(string(node.specs), "faas-slice-GPU-a.json"))
		spec := string(written)
		if err != nil || !strings.Contains(spec, "libcuda.so."+driver) || !strings.Contains(spec, "/dev/nvidia2") || strings.Contains(spec, "/dev/nvidia0") {
			t.Errorf("with driver %s the spec is %s, %v", driver, spec, err)
		}
	}
}

func TestUnusableManagementSpecIsNamedWithItsCure(t *testing.T) {
	node := newCDINode(t)
	for text, cause := range map[string]string{
		managementSpec("/dev/nvidia20", "580"):                 "lacks /dev/nvidia2, the device node of GPU-a",
		"{devices: [{containerEdits: {deviceNodes: [null]}}]}": "lacks /dev/nvidia2",
		"{devices: [": "yaml",
	} {
		node.writeManagementSpec(text)
		_, err := node.PreStartContainer(t.Context(), nil)
		if said := fmt.Sprint(err); !strings.Contains(said, cause) || !strings.Contains(said, "nvidia-container-toolkit-daemonset") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
