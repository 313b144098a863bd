package gpu

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func serving(state ServerState) *machine {
	return &machine{replies: map[string]string{
		"get_default_active_thread_percentage": "100.0", "get_server_list": "9", "get_server_status 9": string(state), "get_client_list 9": "1\n77",
	}}
}

func TestFaultStopsEveryReplicaAndThenTheServer(t *testing.T) {
	m := serving(ServerActive)
	watch, now := faultRecovery{mps: m.mps(t)}, time.Now()
	owners := map[int]string{1: "listed", 2: "once-listed", 3: "never-joined"}
	for _, step := range []struct {
		after    time.Duration
		state    ServerState
		stopped  string
		shutdown bool
	}{
		{0, ServerActive, "", false},
		{faultCheckInterval, `Unknown command "get_server_status"`, "", false},
		{faultCheckInterval, ServerFault, "listed once-listed", false},
		{faultShutdownAfter + time.Second, ServerFault, "", true},
		{time.Second, ServerActive, "", false},
		{faultCheckInterval, ServerFault, "listed once-listed", false},
	} {
		now, m.replies["get_server_status 9"], m.asked = now.Add(step.after), string(step.state), nil
		violations, err := watch.check(t.Context(), now, []int{2}, func(pid int) string { return owners[pid] })
		var stopped []string
		for _, violation := range violations {
			stopped = append(stopped, violation.Replica)
		}
		slices.Sort(stopped)
		if err != nil || strings.Join(stopped, " ") != step.stopped || slices.Contains(m.asked, "shutdown_server 9 -f") != step.shutdown {
			t.Errorf("%+v: %q were stopped after asking %q: %v", step, stopped, m.asked, err)
		}
	}
}

func TestNoClientStartsDuringAFaultOrATermination(t *testing.T) {
	m := serving(ServerFault)
	mps := m.mps(t)
	if err := mps.Check(t.Context()); !strings.Contains(fmt.Sprint(err), "FAULT") {
		t.Errorf("a fault gives %v", err)
	}
	if err := mps.Detach(t.Context(), func(int) bool { return true }); err != nil || len(m.askedTo("terminate_client")) > 0 {
		t.Errorf("leaving a server in FAULT asked %q: %v", m.asked, err)
	}

	m.replies["get_server_status 9"] = string(ServerActive)
	done := mps.markTerminating()
	during := mps.Check(t.Context())
	done()
	if after := mps.Check(t.Context()); !strings.Contains(fmt.Sprint(during), "ends another's work") || after != nil {
		t.Errorf("a termination gives %v, and its end %v", during, after)
	}
}

func TestFailedServerIsForgottenOnceAnotherIsReady(t *testing.T) {
	mps := serving(`Unknown command "get_server_status"`).mps(t)
	log, err := mps.OpenLog()
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	for _, step := range []struct {
		line  string
		ready bool
	}{
		{"Server 7 exited with status 0", true},
		{"Server 8 exited with status 1", false},
		{"Starting new server 9 for user 0", false},
		{"NEW SERVER 9: Ready", true},
	} {
		fmt.Fprintln(log, "[2026-01-01 00:00:00.000 Control 5]", step.line)
		if err := mps.Check(t.Context()); (err == nil) != step.ready {
			t.Errorf("after %q the check gives %v", step.line, err)
		}
	}
}
