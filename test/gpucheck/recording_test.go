package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// saved gives the recording as --record writes it, on one line.
func saved(t *testing.T, b *bench) (recorded *recording, text string) {
	t.Helper()
	b.recordTo = filepath.Join(t.TempDir(), "replies.json")
	if err := b.saveReplies(); err != nil {
		t.Fatal(err)
	}
	file, err := os.ReadFile(b.recordTo)
	if err == nil {
		err = json.Unmarshal(file, &recorded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return recorded, strings.Join(strings.Fields(string(file)), "")
}

func TestTheControlProgramsRepliesAreSavedAsTheyCame(t *testing.T) {
	b := withControl(t, `read line; echo " got $line"; exit 3`)
	b.checkName = "first"
	for _, command := range []string{"one", "two", "one"} {
		b.ask(t.Context(), b.dir, command)
	}
	want := []controlReply{
		{Check: "first", Command: "one", Output: " got one\n", Exit: 3},
		{Check: "first", Command: "two", Output: " got two\n", Exit: 3},
	}
	if got, _ := saved(t, b); !slices.Equal(got.Control, want) || got.Simulated {
		t.Errorf("the file has %+v, and simulated is %t", got.Control, got.Simulated)
	}
	b.simulate = "1x80Gi"
	if got, _ := saved(t, b); !got.Simulated {
		t.Error("a rehearsal's replies pass for real ones")
	}
}

func TestTheDriversRepliesAreReadAsNVIDIAsHeaderLaysThemOut(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("ask_driver.py needs python3")
	}
	b := newBench()
	b.provider, b.python = &provider{dir: t.TempDir()}, "python3"
	headers, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/NVIDIA/go-nvml/pkg/nvml").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, library := range []string{"libnvidia-ml.so.1", "libcuda.so.1"} {
		cc := exec.Command("cc", "-shared", "-fPIC", "-w", "-I", strings.TrimSpace(string(headers)),
			"-o", filepath.Join(b.dir, library), "testdata/driver.c")
		if output, err := cc.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	t.Setenv("LD_LIBRARY_PATH", b.dir)
	if err := b.askDriver(t.Context(), filepath.Base(driverScript), []string{"tenant=7"}); err != nil {
		t.Fatal(err)
	}
	_, text := saved(t, b)
	for _, want := range []string{
		`"total":85899345920,"reserved":1,"free":2,"used":3}`,
		`{"pid":9,"usedGpuMemory":10,"gpuInstanceId":0,"computeInstanceId":0}]`,
		`[{"pid":7,"timeStamp":1,"smUtil":65,"memUtil":0,"encUtil":0,"decUtil":4}]`,
		`{"about":"tenant","call":"cuCheckpointProcessLock","code":801,"value":null}`,
		`{"about":"tenant","call":"cuCheckpointProcessRestore","code":null,"value":null}`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the file lacks %s: %s", want, text)
		}
	}
}
