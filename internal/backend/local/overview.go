package local

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
)

// Overview describes all GPUs, groups, functions and replicas of this provider.
func (p *Provider) Overview(context.Context) (overview.Fleet, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := overview.Fleet{GPUs: slices.Clone(p.usage), HostMemory: overview.HostMemoryOf(p.usage), Groups: slices.Clone(p.groups)}
	tenants := p.Tenants()
	for _, e := range p.functions {
		f := overview.Function{
			Deployment: e.Deployment, Created: e.Created, Count: e.Count,
			Revision: e.revision, Code: e.code, Profile: e.speeds(),
		}
		f.SetStatus(e.status, time.Now())
		f.Extra = new(e.forControl()).Extra()
		all.Functions = append(all.Functions, f)
	}
	for ref, replicas := range p.replicas {
		for _, r := range replicas {
			all.Replicas = append(all.Replicas, overview.ReplicaOf(ref, r.Replica, tenants[r.ID].Peak))
		}
	}
	return all, nil
}

// Activity reports the router's recent calls and the GPUs' current use.
func (p *Provider) Activity(context.Context) activity.Collected {
	return activity.Collected{Reports: []activity.Report{p.recorder.Report()}, Use: []overview.Use{p.enforcers.Use()}}
}
