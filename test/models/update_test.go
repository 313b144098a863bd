//go:build models

package models_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"
	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/weights"
)

// replicas is how many each example's stack.yml asks for.
var replicas = map[string]int{resnet: 2, embeddings: 1, whisper: 1, llama: 1}

func TestFourModelsAnswerAsTheyDoDirectlyThroughAnUpdate(t *testing.T) {
	start := time.Now()
	step := func(done string) { t.Logf("%s: %s", time.Since(start).Round(time.Second), done) }
	p := startProvider(t)
	asked := questions(t)
	deployments := deployAll(t, p)
	direct := directAnswers(t, asked)
	step("the models have answered directly")
	for name, count := range replicas {
		awaitReady(t, p, name, count)
	}
	step("all replicas are ready")
	t.Run("AnswersMakeSense", func(t *testing.T) { answersMakeSense(t, p, asked) })
	t.Run("WhisperNamesWhatIsWrongWithACall", func(t *testing.T) { whisperRefusesBadCalls(t, p) })
	if !testing.Short() {
		t.Run("WhisperHearsALongRecordingToItsEnd", func(t *testing.T) { whisperHearsALongRecording(t, p) })
	}

	answersAround := 10
	if testing.Short() {
		answersAround = 2
	}
	calls := startLoad(t, p, asked, direct)
	defer calls.report()
	defer calls.stop()
	calls.awaitAnswers(answersAround)
	step(fmt.Sprintf("the update begins, after %d answers", calls.answered()))
	for _, d := range deployments {
		d.EnvVars["RELEASE"] = "2"
		p.MustUpdate(t, d)
	}
	for name, count := range replicas {
		awaitRelease(t, p, name, "2")
		awaitReady(t, p, name, count)
	}
	step(fmt.Sprintf("every replica has been replaced, after %d answers", calls.answered()))
	calls.awaitAnswers(answersAround)
	calls.stop()
	for name := range replicas {
		if text := status(t, p, name); strings.Contains(text, "restart") {
			t.Errorf("%s: %s", name, text)
		}
	}
}

// deployAll deploys the four examples. They download their weights as a new user's would, or in a short run only once.
func deployAll(t *testing.T, p *harness.Local) []types.FunctionDeployment {
	t.Helper()
	var deployments []types.FunctionDeployment
	for name := range replicas {
		d := readStack(t, name, "CACHE=true")
		d.EnvVars["RELEASE"] = "1"
		if testing.Short() {
			d.EnvVars["HF_HUB_CACHE"], d.EnvVars["TORCH_HOME"] = weights.CacheDir(t, "huggingface/hub"), weights.CacheDir(t, "torch")
		}
		p.MustDeploy(t, d)
		deployments = append(deployments, d)
	}
	return deployments
}

// awaitRelease waits until all of a function's processes have that RELEASE, so that the update is known to be over.
func awaitRelease(t *testing.T, p *harness.Local, name, release string) {
	t.Helper()
	eventually(t, func() error {
		processes, err := procfs.AllProcs()
		if err != nil {
			return err
		}
		updated := 0
		for _, process := range processes {
			// Both calls fail only for a process that has ended or is another user's, which is no replica.
			if stat, err := process.Stat(); err != nil || stat.PPID != p.PID {
				continue
			}
			env, err := process.Environ()
			if err != nil || !slices.Contains(env, "OPENFAAS_NAME="+name) {
				continue
			}
			if !slices.Contains(env, "RELEASE="+release) {
				return fmt.Errorf("%s still has an older process: %s", name, status(t, p, name))
			}
			updated++
		}
		if updated != replicas[name] {
			return fmt.Errorf("%s has %d processes for %d replicas", name, updated, replicas[name])
		}
		return nil
	})
}
