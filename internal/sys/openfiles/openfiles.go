// Package openfiles reads how many file descriptors this process has open, and may have.
package openfiles

import (
	"errors"
	"fmt"
	"math"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// WarnInterval is the least time between two warnings of one kind that descriptors have run short.
const WarnInterval = 10 * time.Second

// Limit returns the limit of open files as it is now. Another process can change it at any time.
func Limit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32 // Only a sandbox forbids the call, and then no limit is known.
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// Count returns how many descriptors are open. Before Linux 6.2 it has to list them, which takes time and a descriptor.
func Count() (int, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, err
	}
	return self.FileDescriptorsLen()
}

// Exhausted reports whether an error says that this process, or the machine, has run out of descriptors.
func Exhausted(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// Shortage is the sentence that tells a caller that descriptors have run short, and how to get more.
func Shortage() string {
	return fmt.Sprintf("the server is at its limit of %d open files (ulimit -n, or LimitNOFILE in systemd); try again",
		Limit())
}
