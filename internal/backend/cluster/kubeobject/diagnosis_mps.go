package kubeobject

import (
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
)

// excuseRefusals takes MPS's first few refusals off the record of a spatial pod that fillIn has described.
// Otherwise they would fail the calls that wait for it, and could have its version given up.
func (d diagnosis) excuseRefusals(r *model.Replica) {
	ended := LastEnd(d.pod)
	if ended == nil || Terminal(d.pod) {
		return
	}
	main := MainContainer(d.pod)
	restarted := main.State.Running != nil
	ends := int(main.RestartCount)
	if !restarted {
		ends++
	}

	why := d.whyEnded(main.Name, ended)
	excused := min(d.Refusals, failure.ExcusedRefusals)
	lastExcused := why.Reason == failure.MPSRefused && d.Refusals > 0 && d.Refusals <= failure.ExcusedRefusals
	// Until the log of an end has been read, a pod that has never crashed has the benefit of the doubt.
	if why.Reason == "" && ends == d.Refusals+1 && d.Refusals < failure.ExcusedRefusals {
		excused++
		lastExcused = true
	}

	if lastExcused && !restarted {
		excused-- // The kubelet has not counted a restart for this end yet.
	}
	r.Restarts = max(r.Restarts-excused, 0)
	if !lastExcused {
		return
	}
	if r.Restarts == 0 {
		r.LastFailure = failure.Failure{}
	}
	awaitsRestart := main.State.Terminated != nil || main.State.Waiting != nil && main.State.Waiting.Reason == crashLoop
	if awaitsRestart {
		r.Problem = ""
		if why.Reason == failure.MPSRefused {
			r.Doing = failure.AwaitingMPS
		}
	}
}
