package routing

import (
	"context"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// Every router keeps all stored IDs, so that they outlive any one provider. A router sends each of its own IDs to the others,
// and sends all that it has to a router that is new. It passes on nothing else: at the limit, two routers would otherwise keep
// sending each other what the other has just dropped.

const (
	// storedGap is the least time between two reports of new IDs to one router.
	storedGap = 10 * time.Millisecond
	// storedHeartbeat is how often a router that has IDs checks whether another has restarted.
	storedHeartbeat = 2 * time.Second
)

// StoredReport is the part of a Report that is about stored IDs.
type StoredReport struct {
	IDs []StoredIDs `json:"ids,omitempty"`
	// Seek is the hash of an ID that the reply is to have, if the other router knows it.
	Seek []byte `json:"seek,omitempty"`
	// Epoch is set in a reply. It changes when the replying router restarts.
	Epoch uint64 `json:"epoch,omitempty"`
}

// receiveStored takes in a report, which may be nil, and returns the reply to it.
func (t *Table) receiveStored(report *StoredReport) *StoredReport {
	if report == nil {
		return nil
	}
	t.stored.learn(report.IDs)
	reply := &StoredReport{Epoch: t.stored.epoch}
	if len(report.Seek) == len(storedHash{}) {
		if home, found := t.stored.find(storedHash(report.Seek)); found {
			reply.IDs = []StoredIDs{{Home: home, Records: appendRecord(nil, storedHash(report.Seek), 0)}}
		}
	}
	return reply
}

// exchangeStored sends one report. It returns nil if the other router does not answer, or is of a release that keeps no IDs.
func (l *link) exchangeStored(ctx context.Context, report StoredReport) *StoredReport {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	reply, err := l.exchange(ctx, Report{From: l.self, Stored: &report})
	if err != nil {
		return nil
	}
	return reply.Stored
}

// askForStored asks the other routers for one ID, and returns once one of them has it, or all have answered.
func (t *Table) askForStored(ctx context.Context, hash storedHash) {
	ctx, found := context.WithCancel(ctx)
	defer found()
	var asking sync.WaitGroup
	for _, l := range t.links.all() {
		if !l.answers.Load() {
			continue
		}
		asking.Go(func() {
			if reply := l.exchangeStored(ctx, StoredReport{Seek: hash[:]}); reply != nil && len(reply.IDs) > 0 {
				t.stored.learn(reply.IDs)
				found()
			}
		})
	}
	asking.Wait()
}

// shareStored keeps the other router's IDs up to date, until the context ends.
func (l *link) shareStored(ctx context.Context) {
	index := l.table.stored
	var epoch, sentUpTo, learnedUpTo uint64
	for pause.For(ctx, storedGap) {
		last, added := index.latest()
		if sentUpTo == last {
			select {
			case <-ctx.Done():
				return
			case <-added:
			case <-time.After(storedHeartbeat):
			}
		}
		page, next := index.page(sentUpTo, learnedUpTo)
		if next == 0 {
			continue // No ID has ever been stored.
		}
		switch reply := l.exchangeStored(ctx, StoredReport{IDs: page}); {
		case reply == nil:
			pause.For(ctx, heartbeat)
		case reply.Epoch != epoch:
			epoch, sentUpTo = reply.Epoch, 0
			learnedUpTo, _ = index.latest()
		default:
			sentUpTo = next
		}
	}
}

// addStoredTo gives each function's IDs to its entry in what a successor is told.
func (t *Table) addStoredTo(uses []FunctionUse) {
	byFunction := map[function.Ref][]StoredIDs{}
	for _, ids := range t.stored.all() {
		byFunction[ids.Home.Function] = append(byFunction[ids.Home.Function], ids)
	}
	for i := range uses {
		uses[i].Stored = byFunction[uses[i].Function]
	}
}

// inheritStored takes in the IDs that a predecessor has sent.
func (t *Table) inheritStored(uses []FunctionUse) {
	var all []StoredIDs
	for _, use := range uses {
		all = append(all, use.Stored...)
	}
	t.stored.learn(all)
}
