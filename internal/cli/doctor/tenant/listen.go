package tenant

import (
	"context"
	"fmt"
	"net"
	"time"
)

// greeting is the first byte that a listening tenant sends. A container engine's port proxy accepts connections even
// while nothing listens behind it, so only the greeting proves that the tenant is there.
const greeting = '\n'

// Listen accepts one connection on port and runs Serve on it, which is how the doctor reaches a tenant in a container.
// It gives up if nobody connects in time, so that the container does not outlive a doctor that was killed.
func Listen(ctx context.Context, simulated bool, port int) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port})
	if err != nil {
		return err
	}
	accepting, cancel := context.WithTimeout(ctx, replyTimeout+time.Minute)
	// Closing the listener interrupts Accept. An error from Close loses nothing.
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
	// Closing the connection interrupts Read. An error from Close loses nothing.
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		_ = conn.Close() // The read's error says more.
		return nil, err
	}
	return conn, nil
}

// tryDial connects to a TCP address, and returns the error's text, or "" on success.
func tryDial(address string) string {
	conn, err := net.DialTimeout("tcp", address, 5*time.Second)
	if err != nil {
		return err.Error()
	}
	_ = conn.Close() // Nothing was sent.
	return ""
}
