package controller

import (
	"cmp"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// agentRestartGrace is how long a GPU's agent may be absent and still be expected back. It covers a restart, with the
// kubelet's first few back-offs or the image pull of an upgrade.
const agentRestartGrace = time.Minute

// markReturningGPUs sets Returning on the GPUs that lack nothing but an agent, and have not lacked it for long. Calls
// wait for such GPUs instead of failing.
func (c *controller) markReturningGPUs(gpus []model.GPU, now time.Time) {
	before := c.agentlessSince
	c.agentlessSince = map[string]time.Time{}
	for i := range gpus {
		gpu := &gpus[i]
		if !gpu.OnlyLacksAgent {
			continue
		}
		since := cmp.Or(before[gpu.UUID], now)
		c.agentlessSince[gpu.UUID] = since
		if left := since.Add(agentRestartGrace).Sub(now); left > 0 {
			gpu.Returning = true
			c.loop.PassAgainIn(left)
		}
	}
}
