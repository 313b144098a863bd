package tenant

import (
	"unsafe"

	"github.com/faas-slice/faas-slice/internal/gpu/libcuda"
)

// These constants have the values that cuda.h gives them.
const (
	errorOutOfMemory             = 2
	attributeMultiprocessorCount = 16
)

// driver holds the functions of libcuda that a tenant calls. Handles are uintptr, and GPU addresses are uint64.
type driver struct {
	libcuda.Library
	initialize     func(flags uint32) int32
	device         func(device *int32, ordinal int32) int32
	attribute      func(value *int32, attribute, device int32) int32
	retainContext  func(context *uintptr, device int32) int32
	setContext     func(context uintptr) int32
	synchronize    func() int32
	loadModule     func(module *uintptr, image string) int32
	moduleFunction func(function *uintptr, module uintptr, name string) int32
	allocate       func(address *uint64, bytes uintptr) int32
	copyIn         func(to uint64, from *byte, bytes uintptr) int32
	copyOut        func(to *byte, from uint64, bytes uintptr) int32
	launch         func(function uintptr, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
		stream uintptr, params, extra *unsafe.Pointer) int32
}

func openDriver(path string) (c driver, err error) {
	c.Library, err = libcuda.Open(path, map[string]any{
		"cuInit": &c.initialize, "cuDeviceGet": &c.device, "cuDeviceGetAttribute": &c.attribute,
		"cuDevicePrimaryCtxRetain": &c.retainContext, "cuCtxSetCurrent": &c.setContext, "cuCtxSynchronize": &c.synchronize,
		"cuModuleLoadData": &c.loadModule, "cuModuleGetFunction": &c.moduleFunction, "cuLaunchKernel": &c.launch,
		// The _v2 suffix matters: the functions without it also exist, but take 32-bit addresses.
		"cuMemAlloc_v2": &c.allocate, "cuMemcpyHtoD_v2": &c.copyIn, "cuMemcpyDtoH_v2": &c.copyOut,
	})
	return c, err
}
