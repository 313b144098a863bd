package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local"
	"github.com/faas-slice/faas-slice/internal/sys/link"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/ratelimit"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/server"
)

// Predecessor is a successor's side of an upgrade. Once that is over, it stands for all the older generations that still
// carry calls. The methods that follow those may be called on nil, which is the first generation's predecessor.
type Predecessor struct {
	link      *link.Link
	older     []*olderGeneration
	following sync.WaitGroup
}

// olderGeneration is a provider that has been upgraded, and may still carry calls.
type olderGeneration struct {
	link  *link.Link
	calls *routing.InheritedCalls
	// ended is set by follow.
	ended bool
}

// Inheritance is what a successor builds its provider from.
type Inheritance struct {
	Provider local.Handover
	Ports    Ports
	// Containers is nil if the containers' port has not been opened.
	Containers *net.TCPListener
}

// Receive asks the predecessor for its state, for which the predecessor suspends its control loop. Call it once all that is
// slow has been done.
func (p *Predecessor) Receive() (Inheritance, error) {
	if err := p.link.Send(progress{Formats: []int{format}, ReadsPass: true}); err != nil {
		return Inheritance{}, err
	}
	var s state
	files, err := p.link.Receive(&s)
	if err != nil {
		return Inheritance{}, fmt.Errorf("the running provider has not sent its state: %w", err)
	}
	defer link.CloseAll(files)
	listeners := make([]*net.TCPListener, len(files))
	for i, file := range files {
		listener, err := net.FileListener(file)
		if err != nil {
			return Inheritance{}, err
		}
		listeners[i] = listener.(*net.TCPListener)
	}
	inheritance := Inheritance{Provider: s.Provider, Ports: Ports{API: listeners[0], Pass: cmp.Or(s.Pass, calltrace.NewPass())}}
	if last := len(listeners) - 1; s.HasLoopback {
		inheritance.Ports.Loopback, listeners = listeners[last], listeners[:last]
	}
	if len(listeners) > 1 {
		inheritance.Containers = listeners[1]
	}
	return inheritance, nil
}

// TakeOver makes the predecessor retire, and counts the calls of all older generations in the table. The predecessor cannot
// resume afterwards, so call it once nothing else can fail.
func (p *Predecessor) TakeOver(table *routing.Table, limiter *ratelimit.Limiter) error {
	if err := p.link.Send(progress{}); err != nil {
		return err
	}
	var c commit
	files, err := p.link.Receive(&c)
	if err != nil {
		return fmt.Errorf("the running provider has not retired: %w", err)
	}
	table.InheritUse(c.Use)
	limiter.Receive(c.Limits)
	for i, calls := range c.Calls {
		l := p.link
		if i < len(files) {
			if l, err = link.Open(files[i]); err != nil {
				return err
			}
		}
		evict := func(id int) { _ = l.Send(eviction{ID: id}) } // A generation that has ended has no call to cut off.
		p.older = append(p.older, &olderGeneration{link: l, calls: table.InheritCalls(calls, evict)})
	}
	return nil
}

// Follow begins to take in the ends of the older generations' calls, and to serve the connections that they pass on.
func (p *Predecessor) Follow(api, containers *server.Server) {
	if p == nil {
		return
	}
	for _, g := range p.older {
		_ = g.link.SetReadDeadline(time.Time{}) // The link is open.
		p.following.Go(func() { g.follow(api, containers) })
	}
}

// follow returns when the generation has ended, or the link is interrupted.
func (g *olderGeneration) follow(api, containers *server.Server) {
	for {
		var n news
		files, err := g.link.Receive(&n)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return
		case errors.Is(err, link.ErrFilesLost):
			continue // An idle connection has been closed, as it would be at the limit on connections.
		case err != nil:
			g.calls.EndAll()
			g.ended = true
			_ = g.link.Close() // The other end is closed already.
			return
		}
		g.calls.Apply(n.Changes)
		to := api
		if n.FromContainer {
			to = containers
		}
		for _, file := range files {
			if conn, err := net.FileConn(file); err == nil {
				to.Adopt(conn.(*net.TCPConn), n.Begun)
			}
		}
		link.CloseAll(files)
	}
}

// pause undoes Follow, and returns the generations that have not ended.
func (p *Predecessor) pause() []*olderGeneration {
	if p == nil {
		return nil
	}
	for _, g := range p.older {
		g.link.Interrupt()
	}
	p.following.Wait()
	p.older = slices.DeleteFunc(p.older, func(g *olderGeneration) bool { return g.ended })
	return p.older
}

// Await returns once all older generations have ended, or the context has.
func (p *Predecessor) Await(ctx context.Context) {
	if p == nil {
		return
	}
	ctx, done := context.WithCancel(ctx)
	go func() {
		defer done()
		p.following.Wait()
	}()
	<-ctx.Done()
}
