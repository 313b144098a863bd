package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/faas-slice/faas-slice/internal/cli/upgrade"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/server"
)

// Under TLS, "faas-slice local" also serves its API without TLS, on a free port of loopback. A certificate seldom names this machine's
// own address, and host processes need not trust its issuer. They call there, as do "local -f" and an upgraded provider.

// openPorts completes the ports of the first generation, given the one that --listen names.
func (o *localOptions) openPorts(ctx context.Context, api *net.TCPListener) (upgrade.Ports, error) {
	ports := upgrade.Ports{API: api, Pass: calltrace.NewPass()}
	if !o.exposure.hasTLS() {
		return ports, nil
	}
	loopback, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return ports, fmt.Errorf("opening a port on loopback, at which functions call each other under TLS: %w", err)
	}
	ports.Loopback = loopback.(*net.TCPListener)
	return ports, nil
}

// checkInherited refuses the ports of a predecessor that differs in its use of TLS.
func (o *localOptions) checkInherited(ports upgrade.Ports) error {
	if o.exposure.hasTLS() != (ports.Loopback != nil) {
		return errors.New("an upgrade cannot turn TLS on or off; restart the provider with the new flags")
	}
	return nil
}

// servePorts serves the API in the background. The channel receives each port's error, and is closed after the last.
func (o *localOptions) servePorts(api *server.Server, ports upgrade.Ports) <-chan error {
	served := make(chan error, 2)
	var serving sync.WaitGroup
	serving.Go(func() { served <- api.ServeMovable(ports.Plain()) })
	if o.exposure.hasTLS() {
		serving.Go(func() { served <- api.ServeOverTLS(ports.API, o.exposure.certificate) })
	}
	go func() {
		serving.Wait()
		close(served)
	}()
	return served
}
