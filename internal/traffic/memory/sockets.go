package memory

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// maxUnsent is how many bytes may wait in a socket for a peer that is not reading. Linux's default is 4 MiB.
const maxUnsent = 64 << 10

// LimitUnsent keeps the kernel from queueing megabytes for a slow reader. Bytes that are in flight do not count, so a
// distant reader is as fast as before. Errors are ignored, because the socket works without the option.
func LimitUnsent(socket syscall.Conn) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
		})
	}
}
