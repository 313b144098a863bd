package main

import (
	"encoding/json"
	"os"
	"slices"
	"sync"
)

// recording holds what NVIDIA's own programs replied during a run. --record saves it, to be kept as test data.
type recording struct {
	mu sync.Mutex // guards Control and Driver

	// Machine is the table's heading.
	Machine string `json:"machine"`
	// Simulated marks a rehearsal, whose replies are the simulator's and prove nothing about NVIDIA's programs.
	Simulated bool           `json:"simulated"`
	Control   []controlReply `json:"control"`
	Driver    []driverReply  `json:"driver"`
}

// controlReply is what nvidia-cuda-mps-control did with one command.
type controlReply struct {
	// Check names the check that asked, which tells what state MPS was in.
	Check   string `json:"check"`
	Command string `json:"command"`
	// Output is its standard output and standard error, as they were written.
	Output string `json:"output"`
	Exit   int    `json:"exit"`
	// Failure is set where the program gave no exit code, as when it hung.
	Failure string `json:"failure,omitempty"`
}

// driverReply is one line of ask_driver.py's output.
type driverReply struct {
	About string `json:"about"`
	Call  string `json:"call"`
	// Code is nil where the driver lacks the call.
	Code  *int            `json:"code"`
	Value json.RawMessage `json:"value"`
}

// addControl keeps a reply once, however often a check polls for it.
func (r *recording) addControl(check, command string, got reply) {
	entry := controlReply{Check: check, Command: command, Output: got.raw, Exit: got.code}
	if got.err != nil {
		entry.Failure = got.err.Error()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.Control, entry) {
		r.Control = append(r.Control, entry)
	}
}

func (r *recording) addDriver(replies []driverReply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Driver = append(r.Driver, replies...)
}

// saveReplies writes the recording to the file that --record names.
func (m *machine) saveReplies() error {
	r := &m.replies
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Machine, r.Simulated = m.String(), m.simulated()
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(m.recordTo, append(text, '\n'), 0o644)
}
