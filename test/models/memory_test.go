//go:build models

package models_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/weights/folder"
	"github.com/faas-slice/faas-slice/internal/weights/sizing"
	"github.com/faas-slice/faas-slice/pkg/slice"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/weights"
)

// With -v, the tests of this file print the rows of the tables in docs/engines.md.

func TestTheEstimateCoversWhatLlamaServerAllocates(t *testing.T) {
	for _, model := range []struct {
		name, path string
		contexts   []int
	}{
		{"SmolLM2-135M", weights.ChatModel(t), []int{2048, 8192}},
		{"distilgpt2", weights.OtherModel(t, weights.GPT2), []int{256, 1024}},
		{"all-MiniLM-L6-v2", weights.OtherModel(t, weights.Embedder), []int{128, 512}},
		{"ms-marco-MiniLM-L6-v2", weights.OtherModel(t, weights.Reranker), []int{128, 512}},
		{"all-MiniLM-L6-v2 in Q4_0", quantised(t, weights.OtherModel(t, weights.Embedder), "Q4_0"), []int{128, 512}},
		{"SmolLM2-135M in Q4_0", quantised(t, weights.ChatModel(t), "Q4_0"), []int{2048, 8192}},
	} {
		for _, length := range model.contexts {
			t.Run(fmt.Sprint(model.name, "/", length), func(t *testing.T) { checkEstimate(t, allocated, model.path, length) })
		}
	}
}

func quantised(t *testing.T, path, kind string) string {
	t.Helper()
	result := filepath.Join(t.TempDir(), kind+"-"+filepath.Base(path))
	output(t, exec.CommandContext(t.Context(), "llama-quantize", path, result, kind, "1"))
	return result
}

func TestTheEstimateFollowsTheUsersFlags(t *testing.T) {
	for _, own := range []string{
		"-c 3000", "-c 0", "-np 3", "-np 8 -kvu", "-c 5000 -np 3", "-ctk q8_0 -ctv q8_0", "-ub 2048", "-b 128", "-fa off",
		"--embedding --pooling last",
	} {
		t.Run(own, func(t *testing.T) { checkEstimate(t, allocated, weights.ChatModel(t), 2048, strings.Fields(own)...) })
	}
}

func TestTheEstimateHoldsForTheShapesOfLargeModels(t *testing.T) {
	dir := t.TempDir()
	output(t, python(t, "untrained_gguf.py", dir))
	paths, err := filepath.Glob(filepath.Join(dir, "*.gguf"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no model was written: %v", err)
	}
	for _, path := range paths {
		for _, length := range []int{0, 131072} {
			t.Run(fmt.Sprint(filepath.Base(path), "/", length), func(t *testing.T) { checkEstimate(t, planned, path, length) })
		}
	}
	for _, own := range []string{"--swa-full", "-np 8"} {
		t.Run(own, func(t *testing.T) {
			checkEstimate(t, planned, filepath.Join(dir, "gemma-3-12b-q4_0.gguf"), 8192, strings.Fields(own)...)
		})
	}
	t.Run("WithAProjector", func(t *testing.T) {
		both := t.TempDir()
		harness.Must(t, os.Symlink(weights.ChatModel(t), filepath.Join(both, "model.gguf")))
		harness.Must(t, os.Symlink(filepath.Join(dir, "projector"), filepath.Join(both, "mmproj-f16.gguf")))
		checkEstimate(t, allocated, both, 2048)
	})
}

// checkEstimate holds the estimate against what measure reads from a llama-server with the engine's own command line.
func checkEstimate(t *testing.T, measure func(*testing.T, []string) float64, path string, length int, own ...string) {
	t.Helper()
	manifest, files, err := folder.Resolve(path, engine.LlamaCpp.Format)
	harness.Must(t, err)
	need, err := sizing.Estimate(files, &manifest, sizing.Options{ContextLength: length, GPUs: 1, Own: own})
	harness.Must(t, err)
	launch := engine.Launch{
		Model: path, ServedName: "measured", ContextLength: need.ContextLength, Task: need.Task,
		GPUs: 1, Simulated: true, OnHost: true, Own: own,
	}
	if manifest.Projector != "" {
		launch.Model, launch.Projector = filepath.Join(path, manifest.Main), filepath.Join(path, manifest.Projector)
	}
	s := engine.LlamaCpp.Settings(launch)
	reported := measure(t, function.Expand(slices.Concat(s.Command, s.Args, own), map[string]string{"port": "0"}))

	estimate := float64(need.Weights+need.Cache+need.Compute) / float64(slice.MiB)
	t.Logf("| %s | %d | %.1f | %.1f | %+.1f%% |", filepath.Base(path), need.ContextLength, reported, estimate, 100*(estimate/reported-1))
	if estimate < reported || estimate > 1.2*reported {
		t.Errorf("the server reports %.1f MiB, and the estimate is %.1f MiB: %s", reported, estimate, need)
	}
}

var (
	bufferSize = regexp.MustCompile(`(\w+) buffer size = +([\d.]+) MiB`)
	// projectorSize matches the lines for a projector's weights and for its own compute buffer.
	projectorSize = regexp.MustCompile(`(?:load_hparams: model size:|alloc_compute_meta: .* buffer size =) +([\d.]+) MiB`)
	breakdown     = regexp.MustCompile(`- Host .*= +(\d+) \+ +(\d+) \+ +\d+`)
)

// allocated adds up the buffers that a server has reported by the time that it listens, in MiB.
func allocated(t *testing.T, argv []string) (size float64) {
	t.Helper()
	buffers := buffersIn(t, logUntil(t, argv, regexp.MustCompile("server is listening")))
	if buffers["model"] == 0 || buffers["compute"] == 0 {
		t.Fatalf("the server reports only %v", buffers)
	}
	for _, buffer := range buffers {
		size += buffer
	}
	return size
}

// planned gives the buffers that a server works out before it loads anything, in MiB. It does that with --fit on.
func planned(t *testing.T, argv []string) float64 {
	t.Helper()
	log := logUntil(t, append(argv, "--fit", "on"), breakdown)
	buffers, sums := buffersIn(t, log), breakdown.FindStringSubmatch(log)
	// The model and the cache are rounded down to whole MiB here.
	return number(t, sums[1]) + number(t, sums[2]) + buffers["compute"] + buffers["output"]
}

// buffersIn adds up a log's buffers by their kind. The one compute buffer is reported whenever it is reserved.
func buffersIn(t *testing.T, log string) map[string]float64 {
	t.Helper()
	buffers := map[string]float64{}
	for _, match := range projectorSize.FindAllStringSubmatch(log, -1) {
		buffers["projector"] += number(t, match[1])
	}
	for _, match := range bufferSize.FindAllStringSubmatch(projectorSize.ReplaceAllString(log, ""), -1) {
		if kind, size := match[1], number(t, match[2]); kind == "compute" {
			buffers[kind] = max(buffers[kind], size)
		} else {
			buffers[kind] += size
		}
	}
	return buffers
}

func number(t *testing.T, text string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	harness.Must(t, err)
	return value
}

// logUntil runs a server until it prints a line that matches, and gives its log.
func logUntil(t *testing.T, argv []string, last *regexp.Regexp) string {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// The sizes are logged at level 4. A build for the CPU would keep a second, repacked copy of quantised weights.
	cmd.Env = append(os.Environ(), "LLAMA_LOG_VERBOSITY=4", "LLAMA_ARG_REPACK=false", "LLAMA_ARG_THREADS=1")
	stderr, err := cmd.StderrPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	defer func() {
		stop()
		_ = cmd.Wait() // It has just been killed.
	}()
	var log strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		log.WriteString(lines.Text() + "\n")
		if last.Match(lines.Bytes()) {
			return log.String()
		}
	}
	t.Fatalf("%q ended without a line like %q:\n%s", argv, last, log.String()[max(log.Len()-1000, 0):])
	return ""
}
