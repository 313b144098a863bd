package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/upgrade"
	"github.com/faas-slice/faas-slice/internal/observe/ui"
	"github.com/faas-slice/faas-slice/internal/traffic/server"
)

// runGeneration runs "faas-slice local" until it is stopped, or has been upgraded and has finished its calls.
func (o *localOptions) runGeneration(g *upgrade.Generation, log *slog.Logger) error {
	stack, err := o.readStack(g, log)
	if err != nil {
		return err
	}
	r, err := o.start(g, log)
	if err != nil {
		return err
	}
	calls, cutOff := context.WithCancel(g.CutOff)
	defer cutOff()
	// serving ends at a signal or after an upgrade, and the log streams with it.
	serving, stopServing := context.WithCancel(g.Stopping)
	defer stopServing()
	writes := upgrade.NewWriteGate(r.handler(serving))
	api := o.newServer(calls, writes, log)
	containers := r.calls.serve(writes, o.clients, log)
	served := make(chan error, 1)
	go func() { served <- api.ServeMovable(r.listener) }()
	g.Predecessor.Follow(api, containers)
	g.Serving(r.provider.Health)
	if g.Predecessor == nil {
		log.Info("listening", "url", r.url(), "page", r.url()+ui.Path,
			"user", r.state.Credentials.User, "passwordFile", r.state.PasswordFile())
	} else {
		debug.FreeOSMemory() // The predecessor's state came with all its log lines.
	}

	provider := upgrade.Provider{
		Generation: g, Local: r.provider, Table: r.table, API: api, Containers: containers,
		Listener: r.listener, Address: ownAddress(r.listener), Writes: writes,
	}
	notApplied := o.applyStack(serving, g, r, stack, log)
	stop := func() error {
		stopServing()
		defer r.close()
		log.Info(stoppingMessage)
		defer time.AfterFunc(o.functions.CallTimeout, cutOff).Stop()
		defer g.Predecessor.Await(calls)
		return api.Drain(calls, 0)
	}
	for {
		select {
		case err := <-served:
			r.close()
			return err
		case <-g.Stopping.Done():
			return stop()
		case err := <-notApplied:
			return errors.Join(err, stop())
		case successor := <-g.Successors:
			if provider.HandOver(successor) {
				stopServing()
				return o.finishCalls(g, r, served, api, containers)
			}
		}
	}
}

// finishCalls waits for the open calls of a provider that has been upgraded. They may take as long as they like, until the
// provider is stopped. Served receives once the API's listener is closed.
func (o *localOptions) finishCalls(g *upgrade.Generation, r *runningLocal, served <-chan error, servers ...*server.Server) error {
	defer r.calls.close()
	ctx, cutOff := context.WithCancel(g.CutOff)
	defer cutOff()
	defer context.AfterFunc(g.Stopping, func() { time.AfterFunc(o.functions.CallTimeout, cutOff) })()
	if err := <-served; !errors.Is(err, net.ErrClosed) {
		return err
	}
	r.calls.awaitLastAccept()
	for _, s := range servers {
		s.AwaitNoConnections(ctx)
	}
	return nil
}
