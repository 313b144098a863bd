// Package libcuda loads functions from NVIDIA's CUDA driver library at run time, so that the binary need not be linked
// against the library and also runs on machines without a GPU.
package libcuda

import (
	"errors"
	"fmt"
	"maps"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// Name is the file name under which NVIDIA's driver installs the library.
const Name = "libcuda.so.1"

// ErrMissingFunction means that the driver is too old to have a requested function.
var ErrMissingFunction = errors.New("the driver lacks")

// Library is a loaded libcuda.
type Library struct {
	handle    uintptr
	errorName func(code int32, name **byte) int32
}

// Open loads the library at path. The functions map goes from C function names to pointers to Go function variables,
// and Open sets each variable to call the C function.
func Open(path string, functions map[string]any) (Library, error) {
	var l Library
	handle, err := purego.Dlopen(path, purego.RTLD_NOW)
	if err != nil {
		return l, err
	}
	l.handle = handle
	all := map[string]any{"cuGetErrorName": &l.errorName}
	maps.Copy(all, functions)
	for name, function := range all {
		address, err := purego.Dlsym(handle, name)
		if err != nil {
			return l, fmt.Errorf("%w %s", ErrMissingFunction, name)
		}
		purego.RegisterFunc(function, address)
	}
	return l, nil
}

// Close unloads the library. None of its functions may be called afterwards.
func (l Library) Close() error { return purego.Dlclose(l.handle) }

// Check turns the result code of the named CUDA call into an error, or into nil for success.
func (l Library) Check(call string, code int32) error {
	if code == 0 {
		return nil
	}
	var name *byte
	l.errorName(code, &name)
	return fmt.Errorf("%s gave error %d (%s)", call, code, unix.BytePtrToString(name))
}
