package local

import (
	"errors"
	"fmt"
	"net"
	"sync"
)

// portAllocator hands out free loopback ports, and remembers them until they are released. A replica binds its port
// only once it has loaded, so until then the kernel could offer the same port again.
type portAllocator struct{ taken sync.Map }

func (p *portAllocator) take() (int, error) {
	const tries = 100
	for range tries {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return 0, fmt.Errorf("finding a free port: %w", err)
		}
		port := listener.Addr().(*net.TCPAddr).Port
		_ = listener.Close() // The listener was opened only to learn a free port.
		if _, taken := p.taken.LoadOrStore(port, true); !taken {
			return port, nil
		}
	}
	return 0, errors.New("no loopback port is free")
}

// reserve remembers a port that a predecessor has handed out.
func (p *portAllocator) reserve(port int) { p.taken.Store(port, true) }

func (p *portAllocator) release(port int) { p.taken.Delete(port) }
