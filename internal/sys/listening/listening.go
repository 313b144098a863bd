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
	"golang.org/x/sys/unix"
)

// InContainer is Beside for the first process that owns accepts.
func InContainer(owns func(pid int) bool) []netip.AddrPort { return Beside(firstOwned(owns)) }

// Connected tells whether a connection to the port has arrived in the network namespace of the first process that owns accepts.
func Connected(owns func(pid int) bool, port int) bool {
	return slices.ContainsFunc(tcpSockets(firstOwned(owns)), func(s socket) bool {
		// A server that defers its accepts leaves a silent client's connection half open.
		return int(s.local.Port()) == port && (s.state == unix.BPF_TCP_ESTABLISHED || s.state == unix.BPF_TCP_SYN_RECV)
	})
}

// firstOwned gives 0, which is no process, where owns accepts none.
func firstOwned(owns func(pid int) bool) int {
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if owns(proc.PID) {
			return proc.PID
		}
	}
	return 0
}

// Beside lists all that listens in a process's network namespace.
func Beside(pid int) []netip.AddrPort { return listeners(pid, func(uint64) bool { return true }) }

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
	return listeners(pid, func(inode uint64) bool { return slices.Contains(open, fmt.Sprintf("socket:[%d]", inode)) })
}

func listeners(pid int, ours func(inode uint64) bool) (found []netip.AddrPort) {
	for _, s := range tcpSockets(pid) {
		if s.state == unix.BPF_TCP_LISTEN && ours(s.inode) {
			found = append(found, s.local)
		}
	}
	return byPort(found)
}

type socket struct {
	local        netip.AddrPort
	state, inode uint64
}

// tcpSockets lists those of a process's network namespace.
func tcpSockets(pid int) (found []socket) {
	view, err := procfs.NewFS(fmt.Sprint("/proc/", pid))
	if err != nil {
		return nil
	}
	// The process may have ended, and the kernel may lack IPv6.
	v4, _ := view.NetTCP()  //nolint:staticcheck // Netlink, its successor, sees another namespace only for root.
	v6, _ := view.NetTCP6() //nolint:staticcheck // The same.
	for _, line := range append(v4, v6...) {
		if address, ok := netip.AddrFromSlice(line.LocalAddr); ok {
			found = append(found, socket{local: netip.AddrPortFrom(address.Unmap(), uint16(line.LocalPort)), state: line.St, inode: line.Inode})
		}
	}
	return found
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
