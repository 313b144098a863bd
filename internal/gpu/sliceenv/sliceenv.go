// Package sliceenv gives the environment variables that put a process on its slice. It needs no driver.
package sliceenv

import (
	"fmt"
	"strconv"

	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// ContainerPipes is where a container finds its GPU's MPS pipe directory.
const ContainerPipes = "/run/faas-slice/mps"

// For gives the variables that put a process on its slice. With no booking they hide every GPU from it.
// Pipes is the MPS pipe directory as the process sees it.
func For(booking *model.Booking, card model.GPU, pipes string) map[string]string {
	if booking == nil {
		return map[string]string{function.EnvCUDADevices: "", function.EnvNVIDIADevices: devicename.None}
	}
	// A process is told the whole card's size even under a cap, and its context counts against that cap.
	// Servers of large models load more libraries into theirs.
	context := min(max(booking.Memory/8, slice.MinMemory), slice.GiB)
	thousandths := (booking.Memory - context) * slice.Bytes(slice.Whole) / card.TotalMemory
	env := map[string]string{
		function.EnvCUDADevices:    booking.GPUs.String(),
		function.EnvNVIDIADevices:  devicename.Visible(booking.GPUs.First()),
		function.EnvMemoryBytes:    strconv.FormatInt(int64(booking.Memory), 10),
		function.EnvMemoryFraction: slice.Share(thousandths).String(),
	}
	if card.Simulated {
		env[function.EnvSimulated] = "1"
	}
	if booking.Mode == slice.Spatial {
		env[function.EnvMPSPipes] = pipes
		// A whole percentage, rounded down: NVIDIA does not say that a fraction is understood.
		env[function.EnvMPSThreads] = strconv.Itoa(int(booking.Compute * 100 / slice.Whole))
		env[function.EnvMPSMemory] = fmt.Sprintf("0=%dM", booking.Memory/slice.MiB)
	}
	return env
}
