package local

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// scale decides every function's count, and tells whether there is something to reconcile. The caller holds the lock.
func (p *Provider) scale(ctx context.Context) bool {
	functions := make([]autoscale.Function, 0, len(p.functions))
	for ref, e := range p.functions {
		if e.function != nil && !p.closed {
			f := autoscale.Of(e.function, e.Count, e.status)
			f.Loads = append(f.Loads, p.config.Table.Load(ref))
			functions = append(functions, f)
		}
	}
	autoscale.MarkAwaited(time.Now(), functions, p.linked, func(ref function.Ref) []model.Load { return []model.Load{p.config.Table.Load(ref)} })
	p.cpu.Fill(ctx, time.Now(), functions)
	decisions, news := p.config.Scalers.Decide(time.Now(), functions)
	for i, d := range decisions {
		ref := functions[i].Ref
		news = news || functions[i].Awaited && functions[i].Parked > 0
		if e := p.functions[ref]; d.Count != e.Count {
			p.announceCount(ref, e.Count, d.Count)
			e.Count, news = d.Count, true
			if err := p.store.save(e.record); err != nil {
				p.config.Log.Error("storing the count", "function", ref, "error", err)
			}
		}
	}
	return news
}

func (p *Provider) announceCount(ref function.Ref, was, is function.Count) {
	p.recorder.Scaled(ref, was, is)
	if is.Replicas != was.Replicas {
		p.config.Log.Info("scaled", "function", ref, "replicas", is.Replicas, "reason", is.Reason)
	}
}

// measureCPU leaves out replicas that are starting: one that is loading its model is busy, and no sign of load.
func (p *Provider) measureCPU(ctx context.Context, ref function.Ref) (float64, error) {
	usage, err := p.watchProcesses(ctx, time.Second, func(r *replica) bool { return r.function.Ref == ref && r.Phase == model.Ready })
	if err != nil {
		return 0, err
	}
	return usage.CPU, nil
}
