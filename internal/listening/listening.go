// Package listening finds the TCP ports that a replica's processes listen on. It imports nothing of faas-slice.
package listening

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

// InContainer is Beside for the first process that owns accepts.
func InContainer(owns func(pid int) bool) []netip.AddrPort {
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if owns(proc.PID) {
			return Beside(proc.PID)
		}
	}
	return nil
}

// Beside lists all that listens in a process's network namespace.
func Beside(pid int) []netip.AddrPort { return sockets(pid, func(uint64) bool { return true }) }

// OnHost lists what those of this user's processes listen on that owns accepts.
func OnHost(owns func(pid int) bool) []netip.AddrPort {
	all, _ := procfs.AllProcs()
	pid, open := 0, []string{}
	for _, proc := range all {
		if owns(proc.PID) {
			targets, _ := proc.FileDescriptorTargets() // It may have ended.
			pid, open = proc.PID, append(open, targets...)
		}
	}
	return sockets(pid, func(inode uint64) bool { return slices.Contains(open, fmt.Sprintf("socket:[%d]", inode)) })
}

func sockets(pid int, ours func(inode uint64) bool) (found []netip.AddrPort) {
	const listen = 0x0A
	view, err := procfs.NewFS(fmt.Sprint("/proc/", pid))
	if err != nil {
		return nil
	}
	// The process may have ended, and the kernel may lack IPv6.
	v4, _ := view.NetTCP()  //nolint:staticcheck // Netlink, its successor, sees another namespace only for root.
	v6, _ := view.NetTCP6() //nolint:staticcheck // The same.
	for _, socket := range append(v4, v6...) {
		if address, ok := netip.AddrFromSlice(socket.LocalAddr); ok && socket.St == listen && ours(socket.Inode) {
			found = append(found, netip.AddrPortFrom(address.Unmap(), uint16(socket.LocalPort)))
		}
	}
	return byPort(found)
}

// usual are the default ports of the common model servers and web frameworks.
var usual = []uint16{80, 3000, 5000, 7860, 7997, 8000, 8080, 8501, 9000, 11434, 30000}

// From tries a replica's own port and the usual ones, for a replica whose processes cannot be seen.
func From(ctx context.Context, address netip.Addr, port uint16) []netip.AddrPort {
	var (
		mu    sync.Mutex
		found []netip.AddrPort
		tries sync.WaitGroup
	)
	for _, port := range append(slices.Clip(usual), port) {
		tries.Go(func() {
			at := netip.AddrPortFrom(address, port)
			if conn, err := (&net.Dialer{Timeout: 250 * time.Millisecond}).DialContext(ctx, "tcp", at.String()); err == nil {
				_ = conn.Close()
				mu.Lock()
				defer mu.Unlock()
				found = append(found, at)
			}
		})
	}
	tries.Wait()
	return byPort(found)
}

func byPort(found []netip.AddrPort) []netip.AddrPort {
	slices.SortStableFunc(found, func(a, b netip.AddrPort) int { return int(a.Port()) - int(b.Port()) })
	return slices.Compact(found)
}
