package container

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Listener opens a free port that only this machine and its containers can connect to.
//
// Listening on the bridge's address is not enough for that: Linux takes a packet for any of its addresses on any
// interface. So the socket has a filter, with which the kernel drops other machines' packets unanswered.
func (r HostRoute) Listener(ctx context.Context) (net.Listener, error) {
	filter, err := onlyFromHereOr(r.Subnet)
	if err != nil {
		return nil, err
	}
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var optionErr error
		err := socket.Control(func(fd uintptr) {
			optionErr = errors.Join(
				// Podman's bridge, and so its address, exists only while a container runs.
				unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_FREEBIND, 1),
				unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}),
			)
		})
		return errors.Join(err, optionErr)
	}}
	config.SetMultipathTCP(false) // Go's default kind of socket takes no filter.
	return config.Listen(ctx, "tcp4", netip.AddrPortFrom(r.Listen, 0).String())
}

// onlyFromHereOr gives a socket filter that keeps the packets which came over loopback, or from the subnet where that is valid.
// Another machine can forge an address of the subnet, but cannot connect with it, since the reply goes to the bridge.
func onlyFromHereOr(subnet netip.Prefix) ([]unix.SockFilter, error) {
	const (
		ipHeader      = 1<<32 - 0x100000 // The kernel's SKF_NET_OFF.
		sourceAddress = ipHeader + 12
	)
	keep, drop := bpf.RetConstant{Val: 1<<32 - 1}, bpf.RetConstant{Val: 0}
	keepIf := func(value uint32) []bpf.Instruction {
		return []bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: 1}, keep}
	}
	program := append([]bpf.Instruction{bpf.LoadExtension{Num: bpf.ExtLinkLayerType}}, keepIf(unix.ARPHRD_LOOPBACK)...)
	if subnet.IsValid() {
		mask := binary.BigEndian.Uint32(net.CIDRMask(subnet.Bits(), 32))
		program = append(program, bpf.LoadAbsolute{Off: sourceAddress, Size: 4}, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: mask})
		program = append(program, keepIf(binary.BigEndian.Uint32(subnet.Addr().AsSlice()))...)
	}
	raw, err := bpf.Assemble(append(program, drop))
	var filter []unix.SockFilter
	for _, instruction := range raw {
		filter = append(filter, unix.SockFilter{Code: instruction.Op, Jt: instruction.Jt, Jf: instruction.Jf, K: instruction.K})
	}
	return filter, err
}
