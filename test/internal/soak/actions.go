package soak

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// mostKills is of the two providers together, and of the two agents: a kubelet waits twice as long before each restart.
const mostKills = 6

const providersKilled = "providers killed"

// action is told how often it has been done.
type action struct {
	name string
	do   func(m model, n int)
}

// actions gives one round, which is done in random order. Upgrades go with the kills of providers, since a new process
// would hide what the old one has leaked.
func (r *run) actions(killsOurs bool) []action {
	round := []action{{"updates", r.update}, {"scalings", r.scale}, {"deploys and deletes", r.visit}, {"replicas killed", r.killReplica}}
	round = append(round, round...)
	if killsOurs {
		round = append(round, action{providersKilled, r.killProvider})
		if r.Machine != nil {
			round = append(round, slices.Repeat([]action{{"upgrades", r.upgrade}}, 3)...)
		}
		if r.KillAgent != nil {
			round = append(round, action{"agents killed", r.killAgent})
		}
	}
	return round
}

func (r *run) update(m model, _ int) { r.MustUpdate(r.t, r.Function(m.name, m.settings...)) }

func (r *run) scale(m model, n int) {
	harness.Must(r.t, r.ScaleFunction(r.t.Context(), m.name, "", uint64(n%2*2)))
}

func (r *run) visit(_ model, n int) {
	name := fmt.Sprint("guest-", n)
	r.MustDeploy(r.t, r.Function(name, "kubeshare/gpu_request=0.1", "kubeshare/gpu_mem=1Gi"))
	if _, err := r.TryCall(r.t.Context(), name); err != nil {
		r.t.Errorf("%v; %s", err, r.status(name))
	}
	harness.Must(r.t, r.DeleteFunction(r.t.Context(), name, ""))
}

var unanswered = regexp.MustCompile(`^replica (\S+) did not answer`)

func (r *run) killReplica(m model, _ int) {
	from := time.Now()
	response := r.Do(r.t, http.MethodPost, "/function/"+m.name+"?exit=9", "x")
	if found := unanswered.FindStringSubmatch(response.Body); found != nil {
		k := kill{function: m.name, replica: found[1], from: from, to: time.Now()}
		if r.Machine == nil {
			k.backOff = r.kubeletsBackOff(k.replica)
		}
		r.ledger.kills = append(r.ledger.kills, k)
	} else {
		r.t.Errorf("the call that ends a replica of %s gave %+v", m.name, response)
	}
}

// kubeletsBackOff returns how long a kubelet waits before it restarts a pod's container that has just been killed. It
// restarts at once the first time, waits 10 s the second time, and twice as long each time after that.
func (r *run) kubeletsBackOff(pod string) (backOff time.Duration) {
	for _, earlier := range r.ledger.kills {
		if earlier.replica == pod {
			backOff = max(2*backOff, 10*time.Second)
		}
	}
	return backOff
}

func (r *run) killProvider(_ model, n int) {
	k := kill{from: time.Now(), endsReplicas: r.Machine != nil}
	awaitBack := r.KillProvider(n % 2)
	k.to = time.Now()
	awaitBack()
	if k.gone = time.Now(); r.ServiceLag != 0 {
		k.gone = k.to.Add(r.ServiceLag)
	}
	r.ledger.kills = append(r.ledger.kills, k)
	harness.CloseConnections()
}

// killAgent does not wait, so the next actions meet a node without one.
func (r *run) killAgent(_ model, n int) {
	r.awaitAgent()
	r.awaitAgent = r.KillAgent(n % 2)
}
