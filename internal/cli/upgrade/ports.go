package upgrade

import (
	"cmp"
	"net"
	"slices"

	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
)

// Ports are the listeners of the provider's API, which each generation hands to the next.
type Ports struct {
	// API is the port that --listen names. Loopback is nil unless API has TLS, and then serves the same without TLS.
	API, Loopback *net.TCPListener
	// Pass marks the calls that an older generation sends to these ports.
	Pass calltrace.Pass
}

// Plain returns the listener that has no TLS.
func (p Ports) Plain() *net.TCPListener { return cmp.Or(p.Loopback, p.API) }

// OwnAddress returns the host and port at which processes on this machine reach the API without TLS.
func (p Ports) OwnAddress() string {
	address := *p.Plain().Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return address.String()
}

// Close closes the listeners that are open.
func (p Ports) Close() {
	for _, listener := range p.all() {
		_ = listener.Close() // An error means that the server has closed the listener already.
	}
}

func (p Ports) all() []*net.TCPListener {
	return slices.DeleteFunc([]*net.TCPListener{p.API, p.Loopback}, func(l *net.TCPListener) bool { return l == nil })
}
