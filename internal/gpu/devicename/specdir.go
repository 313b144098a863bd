package devicename

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
	"sigs.k8s.io/yaml"
	cdi "tags.cncf.io/container-device-interface/specs-go"

	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
)

// DefaultSpecDir is where container runtimes look for generated CDI specs.
const DefaultSpecDir = "/var/run/cdi"

// maxSpecBytes is far more than the spec of a node's GPUs takes.
const maxSpecBytes = 4 << 20

// SpecDir is a node's folder of CDI specs.
//
// In its CDI mode, the GPU Operator writes a management spec there, whose only device is all of the node's GPUs. Its
// runtime looks a bare UUID up in that spec and fails, and with its NRI plugin it installs no runtime at all. What
// works in both cases is a CDI device that containerd or CRI-O injects. So faas-slice defines one for each GPU, by
// narrowing the management spec. The result has the driver's paths and hooks as the Operator installed them, and it
// sets NVIDIA_VISIBLE_DEVICES to void, so that NVIDIA's runtime leaves the container alone.
type SpecDir string

func (d SpecDir) managementSpec() string {
	return filepath.Join(string(d), "management.nvidia.com-gpu.yaml")
}

// HasManagementSpec tells whether the GPU Operator runs the node in its CDI mode.
func (d SpecDir) HasManagementSpec() bool {
	_, err := os.Stat(d.managementSpec())
	return err == nil
}

// Define writes the spec of the CDI device that [CDI] names. The minor number is the N in the GPU's /dev/nvidiaN, which
// may differ from the GPU's index. A driver upgrade changes the files in the spec, so call Define again before each
// container is created.
func (d SpecDir) Define(uuid string, minor int) error {
	spec, err := d.narrowedSpec(uuid, minor)
	if err != nil {
		return d.unusableSpecError(err)
	}
	encoded, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(string(d), "faas-slice-"+uuid+".json"), encoded, 0o644); err != nil {
		return d.unwritableDirError(uuid, err)
	}
	return nil
}

// Check returns the error that Define would return, without writing anything.
func (d SpecDir) Check(uuid string, minor int) error {
	if _, err := d.narrowedSpec(uuid, minor); err != nil {
		return d.unusableSpecError(err)
	}
	if err := unix.Access(string(d), unix.W_OK); err != nil {
		return d.unwritableDirError(uuid, err)
	}
	return nil
}

func (d SpecDir) unusableSpecError(err error) error {
	return fmt.Errorf("the GPU Operator's CDI spec %s cannot be used: %w; "+
		"delete this node's nvidia-container-toolkit-daemonset pod, whose successor writes it again", d.managementSpec(), err)
}

func (d SpecDir) unwritableDirError(uuid string, err error) error {
	return fmt.Errorf("the CDI spec of %s cannot be written: %w; "+
		"the agent needs the node's %s mounted, and writable", uuid, err, d)
}

// controlNodes are the device nodes that every user of a GPU gets beside the GPU's own.
var controlNodes = []string{"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset"}

// narrowedSpec returns a copy of the management spec that gives a container only one GPU.
func (d SpecDir) narrowedSpec(uuid string, minor int) (*cdi.Spec, error) {
	text, err := os.ReadFile(d.managementSpec())
	if err != nil {
		return nil, err
	}
	if err := safeyaml.Check(text, maxSpecBytes); err != nil {
		return nil, err
	}
	var management cdi.Spec
	if err := yaml.Unmarshal(text, &management); err != nil {
		return nil, err
	}
	ownNode := fmt.Sprint("/dev/nvidia", minor)
	isOwn := func(node *cdi.DeviceNode) bool { return node != nil && node.Path == ownNode }
	isUnneeded := func(node *cdi.DeviceNode) bool {
		return node == nil || !isOwn(node) && !slices.Contains(controlNodes, node.Path)
	}
	for _, device := range management.Devices {
		all := device.ContainerEdits
		if !slices.ContainsFunc(all.DeviceNodes, isOwn) {
			continue
		}
		// The device's hooks are left out. They only open up folders of device nodes that a replica does not get.
		own := cdi.ContainerEdits{DeviceNodes: slices.DeleteFunc(all.DeviceNodes, isUnneeded), AdditionalGIDs: all.AdditionalGIDs}
		common := management.ContainerEdits
		common.DeviceNodes = slices.DeleteFunc(common.DeviceNodes, isUnneeded)
		return &cdi.Spec{
			Version: management.Version, Kind: cdiKind,
			Devices: []cdi.Device{{Name: uuid, ContainerEdits: own}}, ContainerEdits: common,
		}, nil
	}
	return nil, fmt.Errorf("it lacks %s, the device node of %s", ownNode, uuid)
}
