package gpu

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// machine is one card whose processes and MPS replies the test sets.
type machine struct {
	Library
	nvml.Device
	onGPU   []int
	replies map[string]string
	asked   []string
}

func (m *machine) DeviceGetHandleByUUID(string) (nvml.Device, nvml.Return) { return m, nvml.SUCCESS }

func (m *machine) GetComputeRunningProcesses() (infos []nvml.ProcessInfo, _ nvml.Return) {
	for _, pid := range m.onGPU {
		infos = append(infos, nvml.ProcessInfo{Pid: uint32(pid)})
	}
	return infos, nvml.SUCCESS
}

func (*machine) GetMPSComputeRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	return nil, nvml.ERROR_NOT_SUPPORTED
}

func (*machine) Serve(context.Context, Daemon) error { return errors.ErrUnsupported }

func (m *machine) Ask(_ context.Context, _ Daemon, command string) (string, error) {
	m.asked = append(m.asked, command)
	return m.replies[command], nil
}

func (m *machine) mps(t *testing.T) MPS {
	mps := MPS{Daemon: Daemon{UUID: "GPU-a", Root: t.TempDir()}, Control: m}
	if err := mps.Prepare(); err != nil {
		t.Fatal(err)
	}
	return mps
}

func (m *machine) askedTo(verb string) []string {
	return slices.DeleteFunc(slices.Clone(m.asked), func(command string) bool { return !strings.HasPrefix(command, verb) })
}

func TestMPSMonitor(t *testing.T) {
	m := &machine{replies: map[string]string{"get_server_list": "9"}}
	monitor := mpsMonitor{driver: &Driver{Library: m}, mps: MPS{Control: m}}
	owners, now := map[int]string{1: "a", 2: "b"}, time.Now()
	for _, step := range []struct {
		name    string
		onGPU   []int
		clients string
		asks    bool
		want    string
	}{
		{"nothing is asked while no replica is on the GPU", []int{9, 77}, "", false, ""},
		{"a new process is looked up", []int{9, 1}, "1", true, ""},
		{"a known client is not", []int{9, 1}, "1", false, ""},
		{"once outside is no violation", []int{9, 1, 2}, "1", true, ""},
		{"and is forgotten if it joins", []int{9, 1, 2}, "1\n2", true, ""},
		{"a client that leaves the GPU and lives on is looked up", []int{9, 1}, "1", true, ""},
		{"and has lost its server the second time", []int{9, 1}, "1", true, "b: it lost the MPS server"},
		{"a reply that is no list stops no replica", []int{9, 1}, "Server not found", true, "error"},
		{"a daemon that is down is given a moment", []int{1}, "down", true, ""},
		{"and then has lost its clients", []int{1}, "down", true, "a: it lost the MPS server"},
	} {
		m.replies["get_default_active_thread_percentage"] = "100.0"
		if step.clients == "down" {
			delete(owners, 2)
			m.replies["get_default_active_thread_percentage"] = "Cannot find MPS control daemon process"
			now = now.Add(clientRecheckInterval)
		}
		m.onGPU, m.replies["get_client_list 9"], m.asked = step.onGPU, step.clients, nil
		now = now.Add(time.Second)
		violations, err := monitor.checkMembership(t.Context(), now, func(pid int) string { return owners[pid] })
		got := ""
		for _, violation := range violations {
			got += violation.Replica + ": " + violation.Text
		}
		if err != nil {
			got += "error"
		}
		if !strings.HasPrefix(got, step.want) || (got == "") != (step.want == "") || (len(m.asked) > 0) != step.asks {
			t.Errorf("%s: got %q after asking %q", step.name, got, m.asked)
		}
	}
}

func TestDetachTerminatesOnlyTheReplicasClientsAndChecksTheReply(t *testing.T) {
	m := &machine{replies: map[string]string{"get_server_list": "9", "get_client_list 9": "1\n2\n3", "terminate_client 9 1": "0"}}
	mps := m.mps(t)
	err := mps.Detach(t.Context(), func(pid int) bool { return pid == 1 })
	if err != nil || fmt.Sprint(m.askedTo("terminate_client")) != "[terminate_client 9 1]" {
		t.Errorf("asked %q: %v", m.asked, err)
	}
	m.replies["terminate_client 9 2"] = "805"
	if err := mps.Detach(t.Context(), func(pid int) bool { return pid == 2 }); err == nil {
		t.Error("a CUDA error passed for success")
	}
}
