package listening

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
)

func TestEachWayFindsAListener(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	at := netip.MustParseAddrPort(listener.Addr().String())
	self, parent := func(pid int) bool { return pid == os.Getpid() }, func(pid int) bool { return pid == os.Getppid() }
	if ours, others := OnHost(self), OnHost(parent); !slices.Equal(ours, []netip.AddrPort{at}) || slices.Contains(others, at) {
		t.Errorf("it listens on %v, and its parent on %v", ours, others)
	}
	if all := InContainer(parent); !slices.Contains(all, at) {
		t.Errorf("its namespace has %v", all)
	}
	commonPorts = []uint16{at.Port()} // The real ones may be somebody's.
	if found := ByDialing(t.Context(), at.Addr(), at.Port()); !slices.Equal(found, []netip.AddrPort{at}) {
		t.Errorf("from outside it has %v", found)
	}
}

func TestConnectedNeedsAnOpenConnection(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	self, port := func(pid int) bool { return pid == os.Getpid() }, listener.Addr().(*net.TCPAddr).Port
	if Connected(self, port) {
		t.Error("a listener alone counts")
	}
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if !Connected(self, port) || Connected(func(int) bool { return false }, port) {
		t.Error("the connection is missed, or is found in no process's namespace")
	}
}
