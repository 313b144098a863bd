package soak

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// Machine is what can be done to a provider that runs on this machine. Each undo takes its fault away again.
type Machine interface {
	// LimitOpenFiles lets the provider open only so many more files.
	LimitOpenFiles(spare int) (undo func())
	StopReadingOutput() (undo func())
	FillDisk() (undo func())
	MakeDiskReadOnly() (undo func())
	// Runs tells whether the process with that ID is alive.
	Runs(pid int) bool
	// Upgrade has the provider upgrade in place, to a binary that works or to one that does not. It returns once the
	// provider has logged the outcome that fits.
	Upgrade(works bool)
}

func (r *run) machineFaults() []fault {
	return []fault{
		{"shortages of open files", r.runOutOfFiles}, {"unread outputs", r.leaveOutputUnread},
		{"full disks", func() { r.breakDisk(r.Machine.FillDisk, true) }},
		{"read-only disks", func() { r.breakDisk(r.Machine.MakeDiskReadOnly, false) }},
		{"children that fork twice", r.leaveDaemon},
	}
}

// runOutOfFiles stops a replica while there are more calls than files for them. It is the one fault that may cost the
// load some calls.
func (r *run) runOutOfFiles() {
	r.withFunction("stopped", func(name string) {
		pid := r.Call(r.t, name).PID
		short := shortage{from: time.Now()}
		harness.CloseConnections() // The provider may close an idle connection just as a call is sent on it.
		undo := r.Machine.LimitOpenFiles(64)
		scaled := make(chan error, 1)
		time.AfterFunc(time.Second/2, func() { scaled <- r.ScaleFunction(r.t.Context(), name, "", 0) })
		path := "/function/" + faulty.name + "/soak/hold?seconds=2"
		r.atOnce(256, http.MethodPost, path, "", func(response harness.Response, _ error) bool {
			return response.Status == http.StatusOK || isRefusal(response.Status) && namesOpenFiles.MatchString(response.Body)
		})
		undo()
		harness.CloseConnections()
		if <-scaled != nil {
			harness.Eventually(r.t, func() error { return r.ScaleFunction(r.t.Context(), name, "", 0) })
		}
		r.awaitEnd(pid)
		r.awaitRecovery()
		short.to = time.Now()
		r.ledger.shortages = append(r.ledger.shortages, short)
	})
}

// awaitRecovery waits until no function's status blames the open files.
func (r *run) awaitRecovery() {
	harness.Eventually(r.t, func() error {
		response := r.Do(r.t, http.MethodGet, "/system/functions", "")
		if response.Status != http.StatusOK || namesOpenFiles.MatchString(response.Body) {
			return fmt.Errorf("the functions are %+v", response)
		}
		return nil
	})
}

func (r *run) awaitEnd(pid int) {
	harness.Eventually(r.t, func() error {
		if r.Machine.Runs(pid) {
			return fmt.Errorf("the process %d still runs", pid)
		}
		return nil
	})
}

func (r *run) leaveOutputUnread() {
	defer r.Machine.StopReadingOutput()()
	r.floodLogs()
	for _, path := range []string{"/system/functions", "/metrics", "/healthz"} {
		if response := r.Do(r.t, http.MethodGet, path, ""); response.Status != http.StatusOK {
			r.t.Errorf("%s gave %+v", path, response)
		}
	}
	r.withFunction("unheard", func(name string) { r.Call(r.t, name) })
}

// breakDisk checks that a function wakes without the state's disk, and that what cannot be stored is refused.
func (r *run) breakDisk(cause func() (undo func()), deletesWork bool) {
	r.withFunction("woken", func(name string) {
		doomed := r.Function(name+"-doomed", faulty.settings...)
		r.MustDeploy(r.t, doomed)
		harness.Must(r.t, r.ScaleFunction(r.t.Context(), name, "", 0))
		r.AwaitStatus(r.t, name, "scaled to 0")

		undo := cause()
		if _, err := r.Deploy(r.t.Context(), r.Function("unstored")); !strings.Contains(fmt.Sprint(err), "disk") {
			r.t.Errorf("a deploy should be refused for the disk, and gave %v", err)
		}
		if _, err := r.TryCall(r.t.Context(), name); err != nil {
			r.t.Errorf("%v; %s", err, r.status(name))
		}
		err := r.DeleteFunction(r.t.Context(), doomed.Service, "")
		if deletesWork != (err == nil) {
			r.t.Errorf("the delete gave %v", err)
		}
		undo()
		if err != nil {
			harness.Must(r.t, r.DeleteFunction(r.t.Context(), doomed.Service, ""))
		}
	})
}

func (r *run) leaveDaemon() {
	var pid int
	r.withFunction("parent", func(name string) {
		var err error
		pid, err = strconv.Atoi(r.Do(r.t, http.MethodPost, "/function/"+name+"/soak/daemon", "").Body)
		if err != nil || !r.Machine.Runs(pid) {
			r.t.Fatalf("the daemon %d has not started: %v", pid, err)
		}
	})
	r.awaitEnd(pid)
}

// upgrade excuses no call. Every third upgrade is to a binary that does not start.
func (r *run) upgrade(_ model, n int) {
	r.AwaitReady(r.t, faulty.name, 1)
	before := r.Call(r.t, faulty.name)
	works := n%3 != 1
	r.Machine.Upgrade(works)
	if works {
		r.ledger.upgrades = append(r.ledger.upgrades, time.Now())
	}
	if after := r.Call(r.t, faulty.name); after.PID != before.PID {
		r.t.Errorf("the upgrade has replaced the process %d with %d", before.PID, after.PID)
	}
}
