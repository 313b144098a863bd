package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
)

// recordedFiles are those that --record wrote on real cards.
const recordedFiles = "testdata/recorded/*.json"

func TestTheSimulatorRepliesAsRealCardsDid(t *testing.T) {
	paths, err := filepath.Glob(recordedFiles)
	must(t, err)
	if len(paths) == 0 {
		t.Skipf("%s matches no recording from a real card; docs/gpu-check.md says how to make one", recordedFiles)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var recorded recording
			text, err := os.ReadFile(path)
			must(t, errors.Join(err, json.Unmarshal(text, &recorded)))
			if recorded.Simulated || len(recorded.Control)+len(recorded.Driver) == 0 {
				t.Fatal("it holds no replies of a real card; delete it")
			}
			for _, difference := range replay(t, &recorded) {
				t.Error(difference)
			}
		})
	}
}

func TestAReplayFindsEachReplyThatTheSimulatorGetsWrong(t *testing.T) {
	// These replies are made up. The last of each kind is one that the simulator does not give.
	const madeUp = `{
		"control": [
			{"check": "replies", "command": "get_server_list", "output": "41\n"},
			{"check": "replies", "command": "get_client_list 41", "output": "42\n"},
			{"check": "replies", "command": "terminate_client 41 42", "output": "0\n"},
			{"check": "replies", "command": "get_default_active_thread_percentage", "output": "50.0\n"}
		],
		"driver": [
			{"about": "on-the-gpu", "call": "cuCheckpointProcessUnlock", "code": 401},
			{"about": "on-the-gpu", "call": "cuCheckpointProcessLock", "code": 0},
			{"about": "on-the-gpu", "call": "cuCheckpointProcessGetState", "code": 0, "value": 1},
			{"about": "gone", "call": "cuCheckpointProcessRestore", "code": null},
			{"about": "mps-client", "call": "cuCheckpointProcessLock", "code": 0}
		]}`
	var recorded recording
	must(t, json.Unmarshal([]byte(madeUp), &recorded))
	want := []string{
		`get_default_active_thread_percentage: the card replied "50.0", and the simulator "100.0"`,
		`cuCheckpointProcessLock for mps-client: the card replied "done", and the simulator "refused"`,
	}
	if got := replay(t, &recorded); !slices.Equal(got, want) {
		t.Errorf("the differences are %q", got)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// replay puts a recording's questions to the simulator, about processes of the same kinds, and lists what differs.
func replay(t *testing.T, recorded *recording) (differences []string) {
	daemon := startSimulatedDaemon(t)
	onCard := envDevices + "=" + daemon.UUID
	pids := map[string]int{
		subjectOnGPU:    startSubject(t, onCard),
		subjectOfMPS:    startSubject(t, onCard, envPipes+"="+daemon.Pipes()),
		subjectNotOnGPU: startSubject(t),
		subjectGone:     noPID,
	}
	compare := func(question, card, simulator string) {
		if card != simulator {
			differences = append(differences, fmt.Sprintf("%s: the card replied %q, and the simulator %q", question, card, simulator))
		}
	}

	// The recorded server and client had other PIDs, which their lists give away.
	ownPIDs := map[string]int{"get_server_list": os.Getpid(), "get_client_list": pids[subjectOfMPS]}
	renamed := map[string]int{}
	rename := func(text string) string {
		return regexp.MustCompile(`\d+`).ReplaceAllStringFunc(text, func(number string) string {
			if pid, known := renamed[number]; known {
				return strconv.Itoa(pid)
			}
			return number
		})
	}
	for _, r := range recorded.Control {
		// Other checks ask in states that are not set up here, and the program exits with 1 only where it has no daemon.
		if r.Check != repliesCheck.name || r.Exit != 0 || r.Failure != "" {
			continue
		}
		output := strings.TrimSpace(r.Output)
		verb, _, _ := strings.Cut(r.Command, " ")
		if pid, isList := ownPIDs[verb]; isList {
			renamed[output] = pid
		}
		got, err := simulated.Control{}.Ask(t.Context(), daemon, rename(r.Command))
		must(t, err)
		compare(r.Command, rename(output), got)
	}
	for _, r := range recorded.Driver {
		step, isCheckpointCall := strings.CutPrefix(r.Call, "cuCheckpointProcess")
		if isCheckpointCall && r.Code != nil {
			compare(r.Call+" for "+r.About, outcome(*r.Code == 0, step, string(r.Value)), simulate(step, pids[r.About]))
		}
	}
	return differences
}

// outcome leaves out which error a call gave, since the simulator has no error codes.
func outcome(succeeded bool, step, state string) string {
	switch {
	case !succeeded:
		return "refused"
	case step == "GetState":
		return "state " + state
	}
	return "done"
}

// simulate makes one checkpoint call, and gives its outcome.
func simulate(step string, pid int) string {
	var (
		driver simulated.Checkpoints
		state  gpu.ProcessState
		err    error
	)
	switch step {
	case "GetState":
		state, err = driver.State(pid)
	case "Lock":
		err = driver.Lock(pid, time.Second)
	case "Unlock":
		err = driver.Unlock(pid)
	case "Checkpoint":
		err = driver.Checkpoint(pid)
	case "Restore":
		err = driver.Restore(pid)
	default:
		return "no such call"
	}
	return outcome(err == nil, step, strconv.Itoa(int(state)))
}

func startSimulatedDaemon(t *testing.T) gpu.Daemon {
	// The path of t.TempDir() is too long for a socket.
	root, err := os.MkdirTemp("", "replay")
	must(t, err)
	daemon := gpu.Daemon{UUID: "GPU-" + filepath.Base(root), Root: root}
	must(t, errors.Join(os.MkdirAll(daemon.Pipes(), 0o700), os.MkdirAll(daemon.Logs(), 0o700)))
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	ended := make(chan error)
	go func() { ended <- simulated.Control{}.Serve(ctx, daemon) }()
	t.Cleanup(func() {
		stop()
		<-ended
		must(t, os.RemoveAll(root))
	})
	must(t, await(ctx, "the simulated daemon", func() (bool, error) {
		return askSimulated(ctx, daemon.Pipes(), pingCommand).err == nil, nil
	}))
	return daemon
}

// startSubject starts an idle process with this environment, and returns once the simulator can read that.
func startSubject(t *testing.T, env ...string) int {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line")
	cmd.Env = append([]string{}, env...)
	_, inputErr := cmd.StdinPipe()
	started, outputErr := cmd.StdoutPipe()
	must(t, errors.Join(inputErr, outputErr, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test kills it, which Wait reports as an error.
	_, err := started.Read(make([]byte, 1))
	must(t, err)
	return cmd.Process.Pid
}
