package tenant

import (
	"crypto/rand"
	_ "embed"
	"hash/crc32"
	"unsafe"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

//go:embed mix.ptx
var mixPTX string

const (
	// dataBytes is the size of the kernel's data, one 32-bit word for each thread. That makes enough blocks to fill any
	// GPU many times over.
	dataBytes    = 16 << 20
	blockThreads = 256
	// kernelRounds is how often the kernel mixes each word. It makes a launch last a few milliseconds at most, far less
	// than the time for which the gate lets a tenant run before pausing it.
	kernelRounds = 1024
	// copyChunkBytes is how much is copied to or from the GPU at a time. It is small because the agent's pod, where the
	// doctor may run, has little host memory.
	copyChunkBytes = 1 << 20
	// allocationStep is the size of each allocation that probes the memory cap.
	allocationStep = 32 * slice.MiB
)

// cudaDevice is the one GPU that the process's environment makes visible. Only the OS thread that opened it may use it.
type cudaDevice struct {
	driver
	multiprocessors int32
	// kernel is the handle of the function "mix" in mix.ptx.
	kernel uintptr
	// data is the GPU address of the buffer that the kernel works on.
	data uint64
}

// openCUDA loads the driver library at path, compiles the kernel, and fills a buffer on the GPU with random data.
func openCUDA(path string) (*cudaDevice, error) {
	c, err := openDriver(path)
	if err != nil {
		return nil, err
	}
	var (
		d               = &cudaDevice{driver: c}
		card            int32
		context, module uintptr
	)
	for _, step := range []struct {
		name string
		call func() int32
	}{
		{"cuInit", func() int32 { return c.initialize(0) }},
		{"cuDeviceGet", func() int32 { return c.device(&card, 0) }},
		{"cuDevicePrimaryCtxRetain", func() int32 { return c.retainContext(&context, card) }},
		{"cuCtxSetCurrent", func() int32 { return c.setContext(context) }},
		{"cuDeviceGetAttribute", func() int32 {
			return c.attribute(&d.multiprocessors, attributeMultiprocessorCount, card)
		}},
		{"cuModuleLoadData", func() int32 { return c.loadModule(&module, mixPTX) }},
		{"cuModuleGetFunction", func() int32 { return c.moduleFunction(&d.kernel, module, "mix") }},
		{"cuMemAlloc", func() int32 { return c.allocate(&d.data, dataBytes) }},
	} {
		if err := c.Check(step.name, step.call()); err != nil {
			return nil, err
		}
	}
	return d, d.fill()
}

func (d *cudaDevice) fill() error {
	part := make([]byte, copyChunkBytes)
	for offset := uint64(0); offset < dataBytes; offset += copyChunkBytes {
		rand.Read(part)
		if err := d.Check("cuMemcpyHtoD", d.copyIn(d.data+offset, &part[0], copyChunkBytes)); err != nil {
			return err
		}
	}
	return nil
}

func (d *cudaDevice) smCount() int { return int(d.multiprocessors) }

func (d *cudaDevice) run() (paused bool, err error) {
	data, count := d.data, uint32(kernelRounds)
	params := []unsafe.Pointer{unsafe.Pointer(&data), unsafe.Pointer(&count)}
	const blocks = dataBytes / 4 / blockThreads
	code := d.launch(d.kernel, blocks, 1, 1, blockThreads, 1, 1, 0, 0, &params[0], nil)
	if err := d.Check("cuLaunchKernel", code); err != nil {
		return false, err
	}
	return false, d.Check("cuCtxSynchronize", d.synchronize())
}

func (d *cudaDevice) sum() (sum uint32, err error) {
	part := make([]byte, copyChunkBytes)
	for offset := uint64(0); offset < dataBytes; offset += copyChunkBytes {
		if err := d.Check("cuMemcpyDtoH", d.copyOut(&part[0], d.data+offset, copyChunkBytes)); err != nil {
			return 0, err
		}
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return sum, nil
}

func (d *cudaDevice) allocateUpTo(limit slice.Bytes) (allocated slice.Bytes, refused bool, err error) {
	for allocated = dataBytes; allocated < limit; allocated += allocationStep {
		var address uint64
		code := d.allocate(&address, uintptr(allocationStep))
		if code == errorOutOfMemory {
			return allocated, true, nil
		}
		if code != 0 {
			return allocated, false, d.Check("cuMemAlloc", code)
		}
	}
	return allocated, false, nil
}
