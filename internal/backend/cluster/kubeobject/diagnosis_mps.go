package kubeobject

import (
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
)

// discountMPSRefusals removes from a spatial replica's restarts and failures the first few exits that came of MPS
// refusing it as a client. It runs after describeProblems. Otherwise those exits would fail the calls that wait for the
// replica, and could cause its version to be rolled back.
func (d diagnosis) discountMPSRefusals(r *model.Replica) {
	ended := LastExit(d.pod)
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
	discounted := min(d.Refusals, failure.MaxToleratedMPSRefusals)
	lastDiscounted := why.Reason == failure.MPSRefused && d.Refusals > 0 && d.Refusals <= failure.MaxToleratedMPSRefusals
	// Until the log of an exit has been read, the exit counts as a refusal, provided that all earlier exits were too.
	if why.Reason == "" && ends == d.Refusals+1 && d.Refusals < failure.MaxToleratedMPSRefusals {
		discounted++
		lastDiscounted = true
	}

	if lastDiscounted && !restarted {
		discounted-- // The kubelet has not counted a restart for this exit yet.
	}
	r.Restarts = max(r.Restarts-discounted, 0)
	if !lastDiscounted {
		return
	}
	if r.Restarts == 0 {
		r.LastFailure = failure.Failure{}
	}
	awaitsRestart := main.State.Terminated != nil || main.State.Waiting != nil && main.State.Waiting.Reason == crashLoop
	if awaitsRestart {
		r.Problem = ""
		if why.Reason == failure.MPSRefused {
			r.StartProgress = failure.AwaitingMPS
		}
	}
}
