package apply

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// timeline plays a provider whose one function goes through states. It is given the seconds since the wait began.
type timeline func(second int, f *overview.Function, r *overview.Replica)

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func (play timeline) wait(t *testing.T, timeout time.Duration, action action, leftover ...*change) (took time.Duration, err error) {
	dir, began, ref := t.TempDir(), time.Now(), function.Ref{Name: "f", Namespace: "ns"}
	for _, name := range []string{"basic-auth-user", "basic-auth-password"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("x"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	defer func(before http.RoundTripper) { http.DefaultTransport = before }(http.DefaultTransport)
	http.DefaultTransport = transport(func(*http.Request) (*http.Response, error) {
		f := overview.Function{State: function.Starting, Revision: "new", Message: "its status", Count: function.Count{Replicas: 1}}
		f.Deployment.Service, f.Deployment.Namespace = ref.Name, ref.Namespace
		r := overview.Replica{Function: ref.Name, Namespace: ref.Namespace, Revision: "new", State: overview.Starting}
		play(int(time.Since(began).Seconds()), &f, &r)
		reply := httptest.NewRecorder()
		err := json.NewEncoder(reply).Encode(overview.Fleet{
			Limits: function.DefaultLimits(), Functions: []overview.Function{f}, Replicas: []overview.Replica{r},
		})
		return reply.Result(), err
	})
	provider, err := remote.Connect("127.0.0.1:1", dir)
	if err != nil {
		t.Fatal(err)
	}
	c := Changes{provider: provider, functions: []*change{{ref: ref, action: action}}, leftover: leftover}
	err = c.Wait(t.Context(), timeout, NewProgress(io.Discard))
	return time.Since(began), err
}

func TestWaitEndsWhenTheOutcomeIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		play timeline
		// want is the seconds that the wait takes, and its error.
		want string
	}{
		"a download outlasts the timeout": {func(s int, f *overview.Function, r *overview.Replica) {
			if s < 200 {
				f.Download = weights.Download{Done: int64(s / 20), Total: 10}
			} else {
				f.State, r.State = function.Ready, overview.Ready
			}
		}, "200 <nil>"},
		"a download stands still": {func(s int, f *overview.Function, _ *overview.Replica) {
			f.Download = weights.Download{Done: int64(min(s, 20)), Total: 100}
		}, "80 deployed, but not ready after 1m0s (--timeout): f.ns: its status"},
		"the download of a stopped model fails": {func(_ int, f *overview.Function, _ *overview.Replica) {
			f.State, f.Download = function.Stopped, weights.Download{Total: 100, Failure: "the disk is full"}
		}, "10 deployed, but not ready: f.ns: its weights cannot be fetched: the disk is full"},
		"a download is discarded again and again": {func(s int, f *overview.Function, _ *overview.Replica) {
			f.Download = weights.Download{Done: int64(s % 20), Total: 20}
			if s%20 == 19 {
				f.Download = weights.Download{Total: 20, Failure: "wrong checksum"}
			}
		}, "39 deployed, but not ready: "},
		"one crash, and then a long load": {func(s int, f *overview.Function, r *overview.Replica) {
			r.Restarts = min(s/3, 1)
			if s == 2 {
				f.State = function.Failing
			} else if s >= 40 {
				f.State, r.State = function.Ready, overview.Ready
			}
		}, "40 <nil>"},
		"quick crashes": {func(s int, _ *overview.Function, r *overview.Replica) { r.Restarts = s }, "3 deployed, but not ready: "},
		"slow crashes":  {func(s int, _ *overview.Function, r *overview.Replica) { r.Restarts = s / 20 }, "40 deployed, but not ready: "},
		"only the old version is ready": {func(_ int, f *overview.Function, r *overview.Replica) {
			f.State, r.State, r.Revision = function.Ready, overview.Ready, "old"
		}, "60 deployed, but not ready after"},
		"extra replicas find no room": {func(_ int, f *overview.Function, r *overview.Replica) {
			f.State, f.Replicas, f.Extra, r.State = function.Waiting, 3, 2, overview.Ready
		}, "0 <nil>"},
		"the update of a stopped model fits nowhere": {func(_ int, f *overview.Function, _ *overview.Replica) {
			f.State, f.Place, f.WhyWaiting = function.Stopped, function.PlaceStopped, "needs 2 whole GPUs"
		}, "10 deployed, but not ready: "},
		"pinned functions keep it out": {func(_ int, f *overview.Function, _ *overview.Replica) {
			f.State, f.Place = function.Waiting, function.PlaceStopped
		}, "10 deployed, but not ready: "},
	} {
		synctest.Test(t, func(t *testing.T) {
			took, err := c.play.wait(t, time.Minute, update)
			if got := fmt.Sprint(int(took.Seconds()), " ", err); !strings.HasPrefix(got, c.want) {
				t.Errorf("%s: %s", name, got)
			}
		})
	}
}

func TestAStatusFromBeforeAPruneIsNotTakenForTheOutcome(t *testing.T) {
	pruned := &change{ref: function.Ref{Name: "old", Namespace: "ns"}, action: remove}
	// The pruned function's replica is told to stop after 5 s, and the status follows a second later.
	slowCluster := func(then function.State) timeline {
		return func(s int, f *overview.Function, r *overview.Replica) {
			f.State, r.Function, r.State, r.Booking = function.Stopped, "old", overview.Ready, &model.Booking{}
			if s >= 5 {
				r.State, r.Booking = overview.Stopping, nil
			}
			if s >= 6 {
				f.State = then
			}
		}
	}
	for name, c := range map[string]struct {
		play     timeline
		leftover []*change
		want     string
	}{
		"it has no room even then":      {slowCluster(function.Waiting), []*change{pruned}, "16 deployed, but not ready: "},
		"other models use the room too": {slowCluster(function.Stopped), []*change{pruned}, "6 <nil>"},
		"nothing is pruned":             {slowCluster(function.Waiting), nil, "0 <nil>"},
	} {
		synctest.Test(t, func(t *testing.T) {
			took, err := c.play.wait(t, time.Minute, create, c.leftover...)
			if got := fmt.Sprint(int(took.Seconds()), " ", err); !strings.HasPrefix(got, c.want) {
				t.Errorf("%s: %s", name, got)
			}
		})
	}
}
