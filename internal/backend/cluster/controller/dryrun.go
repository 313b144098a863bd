package controller

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
)

// dryRunTimeout is how long an update waits for its dry run. After that the update goes ahead, and the create of its
// first pod shows whether the pod is valid.
const dryRunTimeout = 2 * time.Second

// dryRun asks the API server, once, whether a new version's pod is valid, before an old pod is stopped to make room for it.
type dryRun struct {
	deadline        time.Time
	begun, answered bool
	// verdict is the zero value unless the pod is invalid.
	verdict fleet.StartBackoff
}

// dryRunVerdict says why a version that is to replace another may start no pod, or gives the zero value.
func (c *controller) dryRunVerdict(o *observation, f *kubeobject.Function) fleet.StartBackoff {
	if f.Slice == nil {
		return fleet.StartBackoff{} // No old pod has to make room for a pod on the CPU.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	run := c.dryRuns[versionID(f)]
	if run == nil {
		run = &dryRun{deadline: o.now.Add(dryRunTimeout)}
		c.dryRuns[versionID(f)] = run
	}
	if run.answered || !o.now.Before(run.deadline) {
		return run.verdict
	}
	if !run.begun {
		o.checks = append(o.checks, c.dryRunWrite(o, f, run))
	}
	c.loop.PassAgainIn(run.deadline.Sub(o.now))
	o.undecided[f.Ref] = true
	return fleet.StartBackoff{Reason: "its pod is being checked", Since: o.now}
}

func (c *controller) dryRunWrite(o *observation, f *kubeobject.Function, run *dryRun) control.Write {
	begin := func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		first := !run.begun
		run.begun = true
		return first
	}
	return control.Write{Kind: "dry_run", Key: versionID(f), Owner: f.Ref, Begin: begin, Do: func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
		defer cancel()
		pod := f.NewPod(fleet.Start{Name: f.Name + "-" + f.Revision}, c.Pods, kubeobject.PodDependencies{})
		err := c.Client.Create(ctx, pod, client.DryRunAll)
		c.mu.Lock()
		defer c.mu.Unlock()
		run.answered = true
		// Any other error, such as a full quota, may be over by the time of the real create.
		if apierrors.IsInvalid(err) {
			run.verdict = fleet.StartBackoff{Reason: "the cluster refuses its pod: " + err.Error(), Since: o.now}
		}
		c.loop.Trigger()
		return nil
	}}
}
