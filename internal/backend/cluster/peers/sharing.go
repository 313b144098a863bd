package peers

import (
	"context"
	"sync"

	"github.com/faas-slice/faas-slice/internal/traffic/ratelimit"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// sharing keeps this provider's router and limiter sharing their counts with those of each other provider.
type sharing struct {
	group *Group
	// stop ends the sharing with one provider.
	stop    map[endpoint]context.CancelFunc
	running sync.WaitGroup
}

// endpoint is what identifies a Peer, without the state that may change.
type endpoint struct{ name, address string }

// follow starts to share with each new member, and stops sharing with each provider that has left. All sharing ends with
// the context.
func (s *sharing) follow(ctx context.Context, members []Peer) {
	current := map[endpoint]context.CancelFunc{}
	for _, peer := range members {
		key := endpoint{peer.Name, peer.Address}
		switch {
		case peer.Name == s.group.Self:
		case s.stop[key] != nil:
			current[key] = s.stop[key]
		default:
			current[key] = s.start(ctx, peer)
		}
	}
	for key, stop := range s.stop {
		if current[key] == nil {
			stop()
		}
	}
	s.stop = current
}

func (s *sharing) start(ctx context.Context, peer Peer) context.CancelFunc {
	g := s.group
	ctx, stop := context.WithCancel(ctx)
	s.running.Go(func() {
		g.Table.Share(ctx, g.Self, peer.Name, func(ctx context.Context, report routing.Report) (reply routing.Report, err error) {
			err = g.call(ctx, peer, pathCalls, report, &reply)
			return reply, err
		})
	})
	s.running.Go(func() {
		g.Limiter.Share(ctx, func(ctx context.Context, report ratelimit.Report) (reply ratelimit.Report, err error) {
			err = g.call(ctx, peer, pathLimits, report, &reply)
			return reply, err
		})
	})
	return stop
}
