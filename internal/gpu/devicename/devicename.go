// Package devicename decides how GPUs are named to each container engine, and to NVIDIA's container toolkit below the
// engine. The tests in test/toolkit give these names to the toolkit's own programs.
package devicename

import "strings"

// None is the value of NVIDIA_VISIBLE_DEVICES that hides every GPU. The toolkit's "none" would still mount the driver,
// and the GPU Operator's runtime cannot resolve it.
const None = "void"

// Visible gives the value of NVIDIA_VISIBLE_DEVICES for some GPUs. A bare UUID is the only form that the toolkit reads in
// its legacy mode, and the jit-cdi and cdi modes read it too. The GPU Operator's runtime does not: see [SpecDir].
func Visible(uuids ...string) string { return strings.Join(uuids, ",") }

// VolumeMount gives the path at which a container mounts /dev/null to ask for one GPU. A hardened toolkit ignores
// NVIDIA_VISIBLE_DEVICES, which any image may set, and reads this path instead.
func VolumeMount(uuid string) string { return "/var/run/nvidia-container-devices/" + Visible(uuid) }

// DockerFlag gives the flag of "docker run" for some GPUs. Docker passes the UUIDs to the toolkit's hook in
// NVIDIA_VISIBLE_DEVICES. Newer releases first try each as a CDI device, with the name that Podman is given.
func DockerFlag(uuids ...string) string {
	if len(uuids) == 1 {
		return "--gpus=device=" + uuids[0]
	}
	// Docker reads the value as a line of CSV, in which a field with commas needs quotes. A flag for each GPU would not
	// do, since each would set the variable anew.
	return `--gpus="device=` + Visible(uuids...) + `"`
}

// PodmanFlag gives the flag of "podman run" for one GPU. It names a device of the CDI spec that
// "nvidia-ctk cdi generate" writes.
func PodmanFlag(uuid string) string { return "--device=nvidia.com/gpu=" + uuid }

// cdiKind is the vendor and class of the CDI (Container Device Interface) devices that faas-slice defines.
const cdiKind = "faas-slice/gpu"

// CDI gives the name of the CDI device that [SpecDir.Define] writes for one GPU.
func CDI(uuid string) string { return cdiKind + "=" + uuid }
