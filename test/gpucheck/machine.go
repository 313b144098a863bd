package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	exampleDir   = "examples/resnet50"
	resnetScript = exampleDir + "/main.py"
	probeScript  = "test/gpucheck/tenants/probe.py"
	driverScript = "test/gpucheck/ask_driver.py"

	envDevices = "CUDA_VISIBLE_DEVICES"
	envPipes   = "CUDA_MPS_PIPE_DIRECTORY"
	envThreads = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
)

// machine is what all checks share.
type machine struct {
	options
	model string
	// bookableMiB is the card's memory that replicas can book.
	bookableMiB int
	// whole is what a process sees that has the card to itself.
	whole   sight
	replies recording
}

func (o options) simulated() bool { return o.simulate != "" }

// gpusFlag tells a faas-slice command which GPU to use.
func (o options) gpusFlag() string {
	if o.simulated() {
		return "--simulate-gpus=" + o.simulate
	}
	return "--gpus=" + o.gpu
}

// inspect finds out at once what would otherwise fail every row slowly. It also brings PyTorch into the page cache.
func inspect(ctx context.Context, o options) (*machine, error) {
	for _, script := range []string{resnetScript, probeScript, driverScript} {
		if _, err := os.Stat(script); err != nil {
			return nil, fmt.Errorf("%w; run gpu-check from the repository's root", err)
		}
	}
	if _, err := exec.LookPath(o.python); err != nil {
		return nil, fmt.Errorf("--python: %w", err)
	}
	p, err := startProvider(ctx, o)
	if err != nil {
		return nil, err
	}
	defer p.stop()
	m := &machine{options: o, model: p.card.model}
	bookable, err := (&bench{provider: p}).metric(ctx, p.card.series("bookable_memory_bytes"))
	if err != nil {
		return nil, err
	}
	m.bookableMiB = int(bookable) >> 20
	if m.whole, err = m.probeOnce(ctx, envDevices+"="+p.card.uuid, envPipes+"="+p.noPipes()); err != nil {
		return nil, fmt.Errorf("%w; name a Python that has PyTorch with --python", err)
	}
	if err := m.checkDevice(m.whole.Device); err != nil {
		return nil, fmt.Errorf("%w; name a Python whose PyTorch has CUDA with --python", err)
	}
	log.Print(m)
	return m, nil
}

func (m *machine) String() string {
	if m.simulated() {
		return fmt.Sprintf("Rehearsal on a simulated GPU, PyTorch %s on the CPU. No figure below says anything about a real card.", m.whole.Torch)
	}
	return fmt.Sprintf("%s with %d SMs, PyTorch %s, %d CPU cores, %s for each load.", m.model, m.whole.SMs, m.whole.Torch, runtime.NumCPU(), m.window)
}

// checkDevice keeps a tenant that fell back to the CPU from being measured as the GPU.
func (m *machine) checkDevice(device string) error {
	if !m.simulated() && device != "cuda" {
		return fmt.Errorf("PyTorch runs on %q, not on the GPU", device)
	}
	return nil
}

// probeOnce runs the probe with no provider, under these variables.
func (m *machine) probeOnce(ctx context.Context, env ...string) (sight, error) {
	cmd := exec.CommandContext(ctx, m.python, probeScript, "--once")
	cmd.Env = environment(append(env, "PYTHONPATH="+pythonPath())...)
	cmd.WaitDelay = time.Second
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		return sight{}, fmt.Errorf("%s %s: %w: %s", m.python, probeScript, err, lastLine(complaints.String()))
	}
	var s sight
	err = json.Unmarshal([]byte(lastLine(string(output))), &s)
	return s, err
}

// environment is our own with these variables added, and with none of the user's CUDA settings.
func environment(added ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CUDA_") }), added...)
}

func pythonPath() string {
	return strings.Join(append([]string{exampleDir}, filepath.SplitList(os.Getenv("PYTHONPATH"))...), ":")
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}
