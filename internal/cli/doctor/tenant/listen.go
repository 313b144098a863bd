package tenant

import (
	"context"
	"fmt"
	"net"
	"time"
)

// greeting is the first byte that a listening tenant sends. An engine's port proxy takes a connection even
// while nothing listens behind it, so a connection alone does not show that the tenant is there.
const greeting = '\n'

// Listen is Serve for the first connection to a port. A container's tenant is reached in this way, as a replica is.
// It gives up where nobody connects, so that the container does not outlive a doctor that was killed.
func Listen(ctx context.Context, simulated bool, port int) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port})
	if err != nil {
		return err
	}
	accepting, cancel := context.WithTimeout(ctx, patience+time.Minute)
	// Closing is what ends Accept, and nothing is lost if it fails.
	context.AfterFunc(accepting, func() { _ = listener.Close() })
	conn, err := listener.Accept()
	cancel()
	if err != nil {
		return fmt.Errorf("waiting for the doctor: %w", err)
	}
	defer conn.Close()
	if _, err := conn.Write([]byte{greeting}); err != nil {
		return err
	}
	return Serve(ctx, simulated, conn, conn)
}

// dial connects to a listening tenant, and waits for its greeting.
func dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	// Closing is what ends Read, and nothing is lost if it fails.
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		_ = conn.Close() // The read's error says more.
		return nil, err
	}
	return conn, nil
}

// tryDial says why an address takes no connection, or gives "".
func tryDial(address string) string {
	conn, err := net.DialTimeout("tcp", address, 5*time.Second)
	if err != nil {
		return err.Error()
	}
	_ = conn.Close() // Nothing was sent.
	return ""
}
