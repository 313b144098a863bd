package routing

import (
	"slices"
	"time"
)

const (
	// reportLifetime is how long another router's calls are counted after its last report. A router that has calls repeats
	// its report every heartbeat, so the calls of a router that has died are forgotten after this time.
	reportLifetime = 3 * time.Second
	// maxReportedWaiters bounds FunctionReport.Waiting, and the waiting calls of all its KeyReports together.
	maxReportedWaiters = 64
	// recentAnswer is for how long a replica is still reported after its last answer.
	recentAnswer = 100 * time.Millisecond
)

// remoteReport is another router's latest report on a function.
type remoteReport struct {
	FunctionReport
	received time.Time
	// expiry drops the report after reportLifetime.
	expiry *time.Timer
}

// remoteCalls are the other routers' calls on one replica.
type remoteCalls struct {
	// count is their number, and exempt that of those which need no slot of a model server.
	count, exempt int
	// oldestBegan is when the oldest of them began.
	oldestBegan time.Time
}

// inflight returns the number of calls that all routers have on the replica.
func (r *replica) inflight() int { return len(r.calls) + r.remote.count }

// report describes this router's calls for the other routers. The caller holds the pool's lock.
func (p *pool) report(now time.Time) FunctionReport {
	report := FunctionReport{Ref: p.ref, Version: p.version, Replicas: map[string]ReplicaReport{}}
	report.Keyed, report.SlotSearch = p.serverSlots.keyed, p.serverSlots.search.SlotSearch
	for id, r := range p.known {
		if len(r.calls) == 0 && now.Sub(r.usedAt) > recentAnswer {
			continue
		}
		// Only what this router saw itself is reported. An event that went back and forth would seem later each time.
		entry := ReplicaReport{Calls: len(r.calls), SinceAnswer: now.Sub(r.ownAnswer), SinceProgress: now.Sub(r.ownProgress)}
		entry.Exempt, entry.Ends = r.occupancy.exempt, r.occupancy.ownEnds
		if len(r.calls) > 0 {
			entry.Oldest = now.Sub(r.calls[0].granted)
		}
		report.Replicas[id] = entry
	}
	if len(p.ready) > 0 {
		report.Waiting = arrivalTimes(p.queue[:min(len(p.queue), maxReportedWaiters)])
		report.Claiming = arrivalTimes(p.claims)
		slices.Sort(report.Claiming)
		p.reportFlows(&report)
	}
	return report
}

func arrivalTimes(waiters []*waiter) (times []int64) {
	for _, w := range waiters {
		times = append(times, w.arrived.UnixNano())
	}
	return times
}

// applyReport takes in another router's report. The caller holds the pool's lock, and serves the queue afterwards.
func (p *pool) applyReport(from string, report FunctionReport, now time.Time) {
	for _, sent := range report.Prompts {
		switch r := p.known[sent.Replica]; {
		case r == nil || r.withdrawn:
		case len(sent.Dropped) > 0:
			p.dropPrompt(r, sent.Dropped, sent.DroppedBytes, r.prefill.sent)
		case len(sent.Prompt) > 0:
			p.recordPrompt(r, sent.Prompt, now)
		}
	}
	report.Prompts = nil

	latest := p.remote[from]
	if latest == nil {
		latest = &remoteReport{expiry: time.AfterFunc(reportLifetime, func() { p.expireReport(from) })}
		p.remote[from] = latest
	}
	if report.Version < latest.Version {
		return
	}
	earlier, hadPriorities := latest.Replicas, len(latest.Priorities) > 0
	latest.FunctionReport = report
	latest.received = now
	latest.expiry.Reset(reportLifetime)
	for id, entry := range report.Replicas {
		if r := p.known[id]; r != nil {
			r.recordRemoteActivity(entry, now)
		}
	}
	p.applySlotReport(report, earlier, now)
	p.recountRemoteCalls(earlier)
	p.recountRemoteCalls(report.Replicas)
	if hadPriorities || len(report.Priorities) > 0 {
		p.recountRemoteFlows()
	}
}

// recordRemoteActivity notes when the replica last answered another router.
func (r *replica) recordRemoteActivity(entry ReplicaReport, now time.Time) {
	if answered := now.Add(-entry.SinceAnswer); answered.After(r.lastAnswer) {
		r.lastAnswer = answered
	}
	r.recordProgress(now.Add(-entry.SinceProgress))
}

// expireReport forgets the calls of a router that has stopped reporting.
func (p *pool) expireReport(from string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	latest := p.remote[from]
	if latest == nil || now.Sub(latest.received) < reportLifetime {
		return // A new report came just as the timer fired.
	}
	delete(p.remote, from)
	p.recountRemoteCalls(latest.Replicas)
	p.recountRemoteFlows()
	p.serveQueue(now)
}

// recountRemoteCalls adds up the other routers' calls again, for the replicas with these IDs.
func (p *pool) recountRemoteCalls(ids map[string]ReplicaReport) {
	for id := range ids {
		if r := p.known[id]; r != nil {
			r.remote = p.remoteCallsOn(id)
			p.reindex(r)
		}
	}
}

func (p *pool) remoteCallsOn(id string) (calls remoteCalls) {
	for _, report := range p.remote {
		entry := report.Replicas[id]
		if entry.Calls <= 0 {
			continue
		}
		if began := report.received.Add(-entry.Oldest); calls.count == 0 || began.Before(calls.oldestBegan) {
			calls.oldestBegan = began
		}
		calls.count += entry.Calls
		calls.exempt += entry.Exempt
	}
	return calls
}
