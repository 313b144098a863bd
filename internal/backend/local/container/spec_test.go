package container

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
)

func TestEachEngineIsGivenTheGPUInItsOwnWay(t *testing.T) {
	spec := Spec{Image: "model:1", GPUs: []string{"GPU-a"}, Env: []string{"NOTE=a b\n--privileged"}}
	for podman, flag := range map[bool]string{false: "--gpus=device=GPU-a", true: "--device=nvidia.com/gpu=GPU-a"} {
		args := (&Engine{podman: podman}).args(spec)
		if !slices.Contains(args, flag) || !slices.Contains(args, "--env=NOTE=a b\n--privileged") || args[len(args)-1] != "model:1" {
			t.Errorf("%q", args)
		}
	}
}

func TestEachEngineIsGivenAllOfSeveralGPUs(t *testing.T) {
	spec := Spec{Image: "model:1", GPUs: []string{"GPU-a", "GPU-b"}}
	values := func(podman bool, flag string) (found []string) {
		for _, arg := range (&Engine{podman: podman}).args(spec) {
			if value, isFlag := strings.CutPrefix(arg, flag); isFlag {
				found = append(found, value)
			}
		}
		return found
	}
	if got := values(true, "--device="); !slices.Equal(got, []string{"nvidia.com/gpu=GPU-a", "nvidia.com/gpu=GPU-b"}) {
		t.Errorf("Podman gets %q", got)
	}
	// Docker reads each --gpus as a line of CSV, and would take a second field for a count.
	lines, err := csv.NewReader(strings.NewReader(strings.Join(values(false, "--gpus="), "\n"))).ReadAll()
	if err != nil || len(lines) != 1 || !slices.Equal(lines[0], []string{"device=GPU-a,GPU-b"}) {
		t.Errorf("Docker reads %q, %v", lines, err)
	}
}
