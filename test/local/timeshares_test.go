package local_test

import (
	"syscall"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestFiveModelsShareOneGPUWithinTheHostsBudget(t *testing.T) {
	t.Parallel()
	p := harness.StartLocal(t, binaries, t.TempDir(), "--simulate-gpus", "1x4Gi", "--park-memory", "16Gi")
	suite.FiveModelsShareOneGPU(t, p.Provider, nil)
}

func TestFunctionAnswersAfterItsProviderIsKilledWhileItIsHeld(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := start(t, dir)
	_, err := p.Deploy(t.Context(), p.Function("held", "kubeshare/gpu_request=0.05", "faas-slice/sharing=temporal"))
	harness.Must(t, err)
	suite.AwaitHeld(t, p.Provider, "held")
	p.Signal(syscall.SIGKILL)
	start(t, dir).Call(t, "held?gpu=10")
}
