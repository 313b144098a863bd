// Package listening finds the TCP ports on which a group of processes listen. Callers use it to explain why a server
// cannot be reached on the port where it is expected.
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

// InContainer returns the addresses that listen in a container's network namespace. The owns function reports whether a
// process is in the container.
func InContainer(owns func(pid int) bool) []netip.AddrPort { return InNamespaceOf(firstOwnedPID(owns)) }

// Connected reports whether a connection to the port has arrived in a container's network namespace, and is still open.
// The owns function reports whether a process is in the container.
func Connected(owns func(pid int) bool, port int) bool {
	return slices.ContainsFunc(tcpSockets(firstOwnedPID(owns)), func(s socket) bool {
		// A server that defers its accepts leaves a silent client's connection half open.
		return int(s.local.Port()) == port && (s.state == unix.BPF_TCP_ESTABLISHED || s.state == unix.BPF_TCP_SYN_RECV)
	})
}

// firstOwnedPID returns the first process for which owns is true. If there is none it returns 0, which is no process's PID.
func firstOwnedPID(owns func(pid int) bool) int {
	all, _ := procfs.AllProcs() // Without /proc there is no process to find.
	for _, proc := range all {
		if owns(proc.PID) {
			return proc.PID
		}
	}
	return 0
}

// InNamespaceOf returns all the addresses that listen in a process's network namespace.
func InNamespaceOf(pid int) []netip.AddrPort {
	return listeners(pid, func(uint64) bool { return true })
}

// OnHost returns the addresses on which the processes selected by owns listen. It is for processes that share the
// host's network namespace, and sees only the processes whose open files this user may read.
func OnHost(owns func(pid int) bool) []netip.AddrPort {
	all, _ := procfs.AllProcs() // Without /proc there is no process to find.
	var (
		pid       int // Any of the processes will do, since they share a network namespace.
		openFiles []string
	)
	for _, proc := range all {
		if owns(proc.PID) {
			targets, _ := proc.FileDescriptorTargets() // A process that has just exited has no open files.
			pid = proc.PID
			openFiles = append(openFiles, targets...)
		}
	}
	return listeners(pid, func(inode uint64) bool { return slices.Contains(openFiles, fmt.Sprintf("socket:[%d]", inode)) })
}

func listeners(pid int, includeSocket func(inode uint64) bool) (found []netip.AddrPort) {
	for _, s := range tcpSockets(pid) {
		if s.state == unix.BPF_TCP_LISTEN && includeSocket(s.inode) {
			found = append(found, s.local)
		}
	}
	return sortedByPort(found)
}

type socket struct {
	local        netip.AddrPort
	state, inode uint64
}

// tcpSockets lists the TCP sockets in a process's network namespace.
func tcpSockets(pid int) (found []socket) {
	procDir, err := procfs.NewFS(fmt.Sprint("/proc/", pid))
	if err != nil {
		return nil
	}
	// An error counts as no sockets, because the process may have exited and the kernel may lack IPv6.
	v4, _ := procDir.NetTCP()  //nolint:staticcheck // Netlink, its successor, sees another namespace only for root.
	v6, _ := procDir.NetTCP6() //nolint:staticcheck // As for NetTCP.
	for _, line := range append(v4, v6...) {
		if address, ok := netip.AddrFromSlice(line.LocalAddr); ok {
			local := netip.AddrPortFrom(address.Unmap(), uint16(line.LocalPort))
			found = append(found, socket{local: local, state: line.St, inode: line.Inode})
		}
	}
	return found
}

// commonPorts are the default ports of widely used model servers and web frameworks.
var commonPorts = []uint16{80, 3000, 5000, 7860, 7997, 8000, 8080, 8501, 9000, 11434, 30000}

// ByDialing dials the given port and the common ports at an address, and returns those that accept a connection. It is for a
// server whose processes are not visible in /proc.
func ByDialing(ctx context.Context, address netip.Addr, port uint16) []netip.AddrPort {
	var (
		mu    sync.Mutex
		found []netip.AddrPort
		dials sync.WaitGroup
	)
	for _, port := range append(slices.Clip(commonPorts), port) {
		dials.Go(func() {
			target := netip.AddrPortFrom(address, port)
			if conn, err := (&net.Dialer{Timeout: 250 * time.Millisecond}).DialContext(ctx, "tcp", target.String()); err == nil {
				_ = conn.Close() // Nothing was sent, so nothing can be lost.
				mu.Lock()
				defer mu.Unlock()
				found = append(found, target)
			}
		})
	}
	dials.Wait()
	return sortedByPort(found)
}

// sortedByPort sorts the addresses in place, and removes adjacent duplicates.
func sortedByPort(found []netip.AddrPort) []netip.AddrPort {
	slices.SortStableFunc(found, func(a, b netip.AddrPort) int { return int(a.Port()) - int(b.Port()) })
	return slices.Compact(found)
}
