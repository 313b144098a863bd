// Package sliceenv builds the environment variables that confine a process to its slice of a GPU. It needs no driver.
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

// For returns the environment variables that confine a process to its booked slice. With a nil booking, the variables
// hide every GPU. The pipes argument is the MPS pipe directory as the process sees it. The variables about memory
// hold for each of the booking's GPUs, of which card must be the largest.
func For(booking *model.Booking, card model.GPU, pipes string) map[string]string {
	if booking == nil {
		return map[string]string{function.EnvCUDADevices: "", function.EnvNVIDIADevices: devicename.None}
	}
	// CUDA reports the whole GPU's size even to a process with a memory cap, so the process is also told what fraction
	// of the GPU it may allocate. That fraction leaves room for the CUDA context, which counts against the cap. The
	// allowance grows with the slice, because servers of large models load more libraries into their context.
	contextAllowance := min(max(booking.Memory/8, slice.MinMemory), slice.GiB)
	thousandths := (booking.Memory - contextAllowance) * slice.Bytes(slice.Whole) / card.TotalMemory
	env := map[string]string{
		function.EnvCUDADevices:    booking.GPUs.String(),
		function.EnvNVIDIADevices:  devicename.Visible(booking.GPUs...),
		function.EnvMemoryBytes:    strconv.FormatInt(int64(booking.Memory), 10),
		function.EnvMemoryFraction: slice.Share(thousandths).String(),
	}
	if card.Simulated {
		env[function.EnvSimulated] = "1"
	}
	if booking.Mode == slice.Spatial {
		env[function.EnvMPSPipes] = pipes
		// The percentage is rounded down to a whole number, because NVIDIA does not document that fractions are accepted.
		env[function.EnvMPSThreads] = strconv.Itoa(int(booking.Compute * 100 / slice.Whole))
		env[function.EnvMPSMemory] = fmt.Sprintf("0=%dM", booking.Memory/slice.MiB)
	}
	return env
}
