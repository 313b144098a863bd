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
	relay := upgrade.NewRelay(writes, o.clients.ClientTimeout, o.openAI.memory.bodies)
	api := o.newServer(calls, r.ports.Pass.Admit(relay), log)
	containers := r.calls.serve(r.ports.Pass.Admit(writes), o.clients, log)
	served := o.servePorts(api, r.ports)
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
		Ports: r.ports, Writes: writes, Relay: relay, Access: o.access.control,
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
// provider is stopped. Served is closed once the API's listeners are.
func (o *localOptions) finishCalls(g *upgrade.Generation, r *runningLocal, served <-chan error, servers ...*server.Server) error {
	defer r.calls.close()
	ctx, cutOff := context.WithCancel(g.CutOff)
	defer cutOff()
	defer context.AfterFunc(g.Stopping, func() { time.AfterFunc(o.functions.CallTimeout, cutOff) })()
	for err := range served {
		if !errors.Is(err, net.ErrClosed) {
			return err
		}
	}
	r.calls.awaitLastAccept()
	for _, s := range servers {
		// TLS connections stay with this provider, and an idle one must not delay the stop.
		defer context.AfterFunc(g.Stopping, s.CloseWhenIdle)()
		s.AwaitNoConnections(ctx)
	}
	return nil
}
