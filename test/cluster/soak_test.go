//go:build cluster

package cluster_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/soak"
)

func TestSoak(t *testing.T) {
	soak.Wanted(t)
	p := install(t, "provider.extraArgs={"+harness.FixedCounts+"}", "parking.memory="+soak.ParkMemory.String())
	kubectl(t, "label nodes --all --overwrite faas-slice/gpu=true")
	p.AwaitSum(t, 2, "faas_slice_gpu_available")
	kill := func(pods string) func(int) func() {
		return func(n int) func() {
			facts := fmt.Sprintf("%s -o jsonpath={.items[%d].spec.nodeName},{.items[%[2]d].status.containerStatuses[0].containerID}", pods, n)
			node, id, _ := strings.Cut(kubectl(t, facts), ",containerd://")
			rig(t, "on "+node+" ctr -n k8s.io task kill -s KILL "+id)
			return sync.OnceFunc(func() {
				harness.Eventually(t, func() error {
					if now := kubectl(t, pods+" -o jsonpath={..containerStatuses[0].ready},{..state.running.startedAt}"); strings.Contains(kubectl(t, facts), id) || strings.Contains(now, "false") {
						return fmt.Errorf("it is not back: %s", now)
					}
					return nil
				})
			})
		}
	}
	soak.Run(t, p, soak.Backend{
		KillProvider: kill(providers), KillAgent: kill("-n faas-slice get pods " + agents), ServiceLag: 5 * time.Second,
		ChangePassword: func(from, to string) { changePassword(t, from, to, func(string) { time.Sleep(3 * time.Second) }) },
		Left:           func() string { return kubectl(t, "get pods,functionprofiles -o name") },
	})
}
