package upgrade

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local"
	"github.com/faas-slice/faas-slice/internal/sys/link"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/server"
)

const (
	// stepTimeout is how long a successor may take for each of its two steps.
	stepTimeout = 30 * time.Second
	// suspendTimeout is how long an upgrade waits for the API's open writes, and for replicas that are being parked,
	// woken or ended.
	suspendTimeout = 2 * time.Minute
	// newsInterval is how often an old generation reports on its calls.
	newsInterval = 10 * time.Millisecond
	// changesPerNews keeps a message small enough to need no open file.
	changesPerNews = 400
)

var errSuccessorGone = errors.New("the new binary ended before it had taken over")

// Provider has the parts of a serving generation that an upgrade deals with.
type Provider struct {
	Generation *Generation
	Local      *local.Provider
	Table      *routing.Table
	Access     *access.Control
	// API serves Ports, and Containers the containers' port.
	API, Containers *server.Server
	Ports           Ports
	// Writes and Relay are in front of the API's handler.
	Writes *WriteGate
	Relay  *Relay
}

// HandOver upgrades to a successor, and tells the first process the outcome. If it returns false, the provider is serving as
// before. Otherwise the listeners are closed, the local provider has retired, and the servers have only their open calls
// to finish.
func (p *Provider) HandOver(successor *link.Link) bool {
	err := p.handOver(successor)
	if err != nil {
		p.Generation.tell(report{Failure: err.Error(), SuccessorGone: errors.Is(err, errSuccessorGone)})
		_ = successor.Close() // The successor is about to be killed.
		return false
	}
	p.Generation.tell(report{HandedOver: true})
	return true
}

func (p *Provider) handOver(successor *link.Link) error {
	ctx := p.Generation.Stopping
	started, err := awaitProgress(ctx, successor)
	if err != nil {
		return err
	}
	if !slices.Contains(started.Formats, format) {
		return errors.New("the new binary cannot take over from this release; restart the provider to change to it")
	}
	suspending, cancel := context.WithTimeoutCause(ctx, suspendTimeout, fmt.Errorf("%s have passed", suspendTimeout))
	defer cancel()
	if err := p.Writes.close(suspending); err != nil {
		return err
	}
	defer p.Writes.open()
	if !started.ReadsPass && p.Access.Keys.EverUsed() {
		return errors.New("the new binary is a release from before API keys, and would open /v1; restart the provider to change to it")
	}
	if err := p.Local.Suspend(suspending); err != nil {
		return err
	}
	if err := p.transfer(ctx, successor, started.ReadsPass); err != nil {
		p.Local.Resume()
		return err
	}
	address := p.Ports.OwnAddress()
	p.Writes.redirect(address)
	p.Relay.successor.Store(&address)
	p.Generation.atExit = p.Local.Retire()
	return nil
}

// transfer takes the steps for which the local provider is suspended.
func (p *Provider) transfer(ctx context.Context, successor *link.Link, readsPass bool) error {
	handover, containerListener := p.Local.Handover()
	listeners := []syscall.Conn{p.Ports.API}
	if containerListener != nil {
		listeners = append(listeners, containerListener.(syscall.Conn))
	}
	message := state{Format: format, Provider: handover, HasLoopback: p.Ports.Loopback != nil}
	if message.HasLoopback {
		listeners = append(listeners, p.Ports.Loopback)
	}
	if readsPass {
		message.Pass = p.Ports.Pass
	}
	if err := successor.Send(message, listeners...); err != nil {
		return sendError(err)
	}
	if _, err := awaitProgress(ctx, successor); err != nil {
		return err
	}

	// The table is about to send calls to the listener, which this process must no longer accept.
	defer p.API.PauseAccepting(p.Ports.all()...)()
	older := p.Generation.Predecessor.pause()
	use, own := p.Table.HandOver(p.Ports.OwnAddress(), message.Pass)
	if err := sendCommit(successor, commit{Use: use, Limits: p.Access.Limiter.Snapshot()}, older, own); err != nil {
		p.Table.TakeBack()
		p.Generation.Predecessor.Follow(p.API, p.Containers)
		return err
	}

	// The successor has its own copies of the links and the listeners, so errors in closing these do not matter.
	for _, g := range older {
		_ = g.link.Close()
	}
	p.Ports.Close()
	if containerListener != nil {
		_ = containerListener.Close()
	}
	p.retire(successor, own)
	return nil
}

// sendCommit adds the open calls of all generations to a message, and sends it.
func sendCommit(successor *link.Link, message commit, older []*olderGeneration, own *routing.OpenCalls) error {
	if len(older) > link.MaxFiles {
		return fmt.Errorf("%d earlier providers are still finishing their calls, and the limit is %d", len(older), link.MaxFiles)
	}
	var links []syscall.Conn
	for _, g := range older {
		message.Calls, links = append(message.Calls, g.calls.List()), append(links, g.link)
	}
	message.Calls = append(message.Calls, own.List())
	return sendError(successor.Send(message, links...))
}

func sendError(err error) error {
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return errSuccessorGone
	}
	return err
}

// awaitProgress returns the successor's next message, or the error that the message or its absence stands for.
func awaitProgress(ctx context.Context, successor *link.Link) (progress, error) {
	_ = successor.SetReadDeadline(time.Now().Add(stepTimeout)) // The link is open.
	defer context.AfterFunc(ctx, successor.Interrupt)()
	var p progress
	_, err := successor.Receive(&p)
	switch {
	case ctx.Err() != nil:
		return p, errors.New("the provider is stopping")
	case errors.Is(err, io.EOF):
		return p, errSuccessorGone
	case errors.Is(err, os.ErrDeadlineExceeded):
		return p, fmt.Errorf("the new binary has not answered within %s", stepTimeout)
	case err == nil && p.Error != "":
		return p, errors.New(p.Error)
	}
	return p, err
}

// retire passes the servers' connections on as they become idle, and keeps the serving generation informed of the open
// calls, until the generation ends. Errors in sending mean that the serving generation has gone, and all ends soon.
func (p *Provider) retire(successor *link.Link, calls *routing.OpenCalls) {
	p.API.PassConnections(func(conn *net.TCPConn, begun []byte) { _ = successor.Send(news{Begun: begun}, conn) })
	p.Containers.PassConnections(func(conn *net.TCPConn, begun []byte) {
		_ = successor.Send(news{Begun: begun, FromContainer: true}, conn)
	})
	go func() {
		// Closing the link ends whatever calls are left, as far as the serving generation is concerned.
		defer successor.Close()
		for pause.For(p.Generation.running, newsInterval) {
			for changes := calls.Changes(changesPerNews); len(changes) > 0; changes = calls.Changes(changesPerNews) {
				_ = successor.Send(news{Changes: changes})
			}
		}
	}()
	go func() {
		for {
			_ = successor.SetReadDeadline(time.Time{})
			var e eviction
			if _, err := successor.Receive(&e); err == nil {
				calls.Evict(e.ID)
			} else if !errors.Is(err, os.ErrDeadlineExceeded) {
				return
			}
		}
	}()
}
