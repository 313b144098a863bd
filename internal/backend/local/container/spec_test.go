package container

import (
	"slices"
	"testing"
)

func TestEachEngineIsGivenTheGPUInItsOwnWay(t *testing.T) {
	spec := Spec{Image: "model:1", GPU: "GPU-a", Env: []string{"NOTE=a b\n--privileged"}}
	for podman, flag := range map[bool]string{false: "--gpus=device=GPU-a", true: "--device=nvidia.com/gpu=GPU-a"} {
		args := (&Engine{podman: podman}).args(spec)
		if !slices.Contains(args, flag) || !slices.Contains(args, "--env=NOTE=a b\n--privileged") || args[len(args)-1] != "model:1" {
			t.Errorf("%q", args)
		}
	}
}
