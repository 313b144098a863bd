// Package libcuda loads calls of NVIDIA's driver, which the binary is not linked against. It imports none of our packages.
package libcuda

import (
	"errors"
	"fmt"
	"maps"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// Name is what the driver installs it as.
const Name = "libcuda.so.1"

// ErrLacks is the error of a driver that is too old for a call.
var ErrLacks = errors.New("the driver lacks")

// Library names the errors that its calls give.
type Library struct {
	handle    uintptr
	errorName func(code int32, name **byte) int32
}

// Open sets each function, given by a pointer, to the call of that name.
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
			return l, fmt.Errorf("%w %s", ErrLacks, name)
		}
		purego.RegisterFunc(function, address)
	}
	return l, nil
}

// Close unloads the library. None of its functions may be called afterwards.
func (l Library) Close() error { return purego.Dlclose(l.handle) }

// Check turns a call's result into an error.
func (l Library) Check(call string, code int32) error {
	if code == 0 {
		return nil
	}
	var name *byte
	l.errorName(code, &name)
	return fmt.Errorf("%s gave error %d (%s)", call, code, unix.BytePtrToString(name))
}
