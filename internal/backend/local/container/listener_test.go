package container

import (
	"net/netip"
	"testing"
)

func TestOnlyThisMachineAndItsContainersAreAdmitted(t *testing.T) {
	bridge, rootless := HostRoute{Subnet: netip.MustParsePrefix("172.17.0.0/16")}, HostRoute{}
	for _, test := range []struct {
		route    HostRoute
		from, to string
		want     bool
	}{
		{bridge, "172.17.3.2", "172.17.0.1", true},
		{bridge, "172.18.0.2", "172.17.0.1", false},
		{bridge, "198.51.100.2", "172.17.0.1", false},
		{rootless, "198.51.100.1", "198.51.100.1", true},
		{rootless, "127.0.0.1", "127.0.0.53", true},
		{rootless, "198.51.100.2", "198.51.100.1", false},
	} {
		if got := test.route.admits(netip.MustParseAddr(test.from), netip.MustParseAddr(test.to)); got != test.want {
			t.Errorf("%+v: admitted is %v", test, got)
		}
	}
}
