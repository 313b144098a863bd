package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// HostRoute describes how an engine's containers connect to a port of the host.
type HostRoute struct {
	// Host is the name or address that a container connects to.
	Host string
	// Listen is the host's address at which those connections arrive.
	Listen netip.Addr
	// Subnet contains the containers' addresses. It is the zero value if a helper program of the engine makes the
	// connections for the containers, in which case they come from the host itself.
	Subnet netip.Prefix
}

// HostRoute finds out how this engine's containers can connect to the host.
func (e *Engine) HostRoute() (HostRoute, error) {
	switch {
	case e.Desktop:
		return HostRoute{Host: "host.docker.internal", Listen: netip.AddrFrom4([4]byte{127, 0, 0, 1})}, nil
	// A rootless container cannot reach the host's loopback address, but it can reach any other address of the host.
	case e.Rootless && e.podman:
		return HostRoute{Host: "host.containers.internal", Listen: netip.IPv4Unspecified()}, nil
	case e.Rootless:
		address, err := hostIPv4Address()
		return HostRoute{Host: address.String(), Listen: address}, err
	}
	name := "bridge"
	if e.podman {
		name = "podman"
	}
	network, err := e.run("network", "inspect", name)
	if err != nil {
		return HostRoute{}, err
	}
	return parseBridge([]byte(network))
}

// parseBridge reads either engine's description of its default network.
func parseBridge(text []byte) (HostRoute, error) {
	type subnet struct {
		Subnet  netip.Prefix
		Gateway netip.Addr
	}
	var networks []struct {
		IPAM    struct{ Config []subnet } // Docker's
		Subnets []subnet                  // Podman's
	}
	if err := json.Unmarshal(text, &networks); err != nil {
		return HostRoute{}, fmt.Errorf("reading the engine's default network: %w", err)
	}
	for _, network := range networks {
		for _, s := range append(network.IPAM.Config, network.Subnets...) {
			if !s.Subnet.Addr().Is4() {
				continue
			}
			// Docker leaves the gateway out until its daemon's second start.
			if !s.Gateway.IsValid() {
				s.Gateway = s.Subnet.Masked().Addr().Next()
			}
			return HostRoute{Host: s.Gateway.String(), Listen: s.Gateway, Subnet: s.Subnet.Masked()}, nil
		}
	}
	return HostRoute{}, errors.New("the engine's default network has no IPv4 subnet")
}

// hostIPv4Address returns one of the host's IPv4 addresses that is neither loopback nor link-local.
func hostIPv4Address() (netip.Addr, error) {
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		prefix, err := netip.ParsePrefix(address.String())
		if err == nil && prefix.Addr().Is4() && prefix.Addr().IsGlobalUnicast() {
			return prefix.Addr(), nil
		}
	}
	noAddress := errors.New("this machine has no IPv4 address but loopback, which a rootless container cannot reach")
	return netip.Addr{}, errors.Join(noAddress, err)
}
