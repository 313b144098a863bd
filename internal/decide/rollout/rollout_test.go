package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/rollout"
	"github.com/faas-slice/faas-slice/internal/model"
)

// replicas reads "new-0:ready old-1:stopping+lost", oldest first.
func replicas(text string) []model.Replica {
	phases := map[string]model.Phase{"starting": model.Starting, "ready": model.Ready, "stopping": model.Stopping, "ended": model.Ended}
	var out []model.Replica
	for i, field := range strings.Fields(text) {
		name, phase, _ := strings.Cut(field, ":")
		phase, mark, _ := strings.Cut(phase, "+")
		out = append(out, model.Replica{
			Name: "f-" + name, Revision: name[:3], Phase: phases[phase], Created: time.Unix(int64(i), 0),
			Flagged: mark == "flagged", Lost: mark == "lost", Displaced: mark == "displaced",
		})
	}
	return out
}

func names(replicas []model.Replica) (out []string) {
	for _, r := range replicas {
		out = append(out, r.Name)
	}
	slices.Sort(out)
	return out
}

func TestCompare(t *testing.T) {
	for _, c := range []struct {
		name         string
		wanted       int
		seen, expect string
	}{
		{"takes the lowest free indexes", 3, "new-1:ready new-0:stopping", "start [f-new-2 f-new-3] stop [] replaceable []"},
		{"stops the unready, then the newest", 1, "new-0:starting new-2:ready new-1:ready", "start [] stop [f-new-0 f-new-1] replaceable []"},
		{"stops the flagged before the newest", 2, "new-0:ready+flagged new-1:ready new-2:ready", "start [] stop [f-new-0] replaceable []"},
		{"stops the unready before the flagged", 1, "new-0:starting new-1:ready+flagged", "start [] stop [f-new-0] replaceable []"},
		{"replaces a displaced one at once", 1, "new-0:ready+displaced", "start [f-new-1] stop [f-new-0] replaceable []"},
		{"keeps a lost one until another is ready", 1, "new-0:starting+lost new-1:starting", "start [] stop [] replaceable []"},
		{"stops a lost one then", 1, "new-0:starting+lost new-1:ready", "start [] stop [f-new-0] replaceable []"},
		{"waits for no lost one to go", 1, "old-0:stopping+lost old-1:ready", "start [f-new-0] stop [] replaceable [f-old-1]"},
		{"lets the last ready version restart", 1, "was-0:starting new-0:starting", "start [] stop [] replaceable []"},
		{"replaces one that ended", 1, "new-0:ended", "start [f-new-1] stop [f-new-0] replaceable []"},
		{"keeps old ones until new ones are ready", 2, "old-0:ready old-1:ready", "start [f-new-0 f-new-1] stop [] replaceable [f-old-0 f-old-1]"},
		{"replaces none while a new one starts", 2, "old-0:ready old-1:ready new-0:starting", "start [f-new-1] stop [] replaceable []"},
		{"stops an old one for each ready new one", 2, "old-0:ready old-1:ready new-0:ready new-1:starting", "start [] stop [f-old-1] replaceable []"},
		{"stops an old one that serves nobody", 1, "old-0:starting", "start [f-new-0] stop [f-old-0] replaceable []"},
		{"stops all at zero", 0, "old-0:ready new-0:ready", "start [] stop [f-new-0 f-old-0] replaceable []"},
	} {
		diff := rollout.Compare(rollout.Goal{Function: "f", Revision: "new", Replicas: c.wanted, ReadyRevision: "was"}, replicas(c.seen))
		if !diff.MayReplace {
			diff.Old = nil
		}
		if got := fmt.Sprint("start ", diff.Missing, " stop ", names(diff.Unwanted), " replaceable ", names(diff.Old)); got != c.expect {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}

func TestReplicaThatIsStillBeingCreatedIsStoppedBeforeOneThatLoads(t *testing.T) {
	seen := replicas("new-0:starting new-1:starting")
	seen[0].Created = time.Time{}
	diff := rollout.Compare(rollout.Goal{Function: "f", Revision: "new", Replicas: 1}, seen)
	if got := names(diff.Unwanted); !slices.Equal(got, []string{"f-new-0"}) {
		t.Errorf("it stops %q", got)
	}
}
