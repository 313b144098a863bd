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
	// The data has a word for each thread: enough blocks to fill any card many times over.
	dataBytes, blockThreads = 16 << 20, 256
	// rounds is meant to make a launch last a millisecond or a few, far less than a turn at the gate.
	rounds = 1024
	// copyBytes keeps the tenant small in host memory, which the agent's pod has little of.
	copyBytes = 1 << 20
	grabStep  = 32 * slice.MiB
)

// cudaDevice is the one GPU that the environment shows. Only the thread that opened it may use it.
type cudaDevice struct {
	driver
	multiprocessors int32
	kernel          uintptr
	data            uint64
}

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
		{"cuDeviceGetAttribute", func() int32 { return c.attribute(&d.multiprocessors, attributeMultiprocessorCount, card) }},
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
	part := make([]byte, copyBytes)
	for offset := uint64(0); offset < dataBytes; offset += copyBytes {
		rand.Read(part)
		if err := d.Check("cuMemcpyHtoD", d.copyIn(d.data+offset, &part[0], copyBytes)); err != nil {
			return err
		}
	}
	return nil
}

func (d *cudaDevice) sms() int { return int(d.multiprocessors) }

func (d *cudaDevice) run() (held bool, err error) {
	data, count := d.data, uint32(rounds)
	params := []unsafe.Pointer{unsafe.Pointer(&data), unsafe.Pointer(&count)}
	if err := d.Check("cuLaunchKernel", d.launch(d.kernel, dataBytes/4/blockThreads, 1, 1, blockThreads, 1, 1, 0, 0, &params[0], nil)); err != nil {
		return false, err
	}
	return false, d.Check("cuCtxSynchronize", d.synchronize())
}

func (d *cudaDevice) sum() (sum uint32, err error) {
	part := make([]byte, copyBytes)
	for offset := uint64(0); offset < dataBytes; offset += copyBytes {
		if err := d.Check("cuMemcpyDtoH", d.copyOut(&part[0], d.data+offset, copyBytes)); err != nil {
			return 0, err
		}
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return sum, nil
}

func (d *cudaDevice) grab(most slice.Bytes) (has slice.Bytes, refused bool, err error) {
	for has = dataBytes; has < most; has += grabStep {
		var address uint64
		if code := d.allocate(&address, uintptr(grabStep)); code == errorOutOfMemory {
			return has, true, nil
		} else if code != 0 {
			return has, false, d.Check("cuMemAlloc", code)
		}
	}
	return has, false, nil
}
