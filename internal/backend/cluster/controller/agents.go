package controller

import (
	"cmp"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// agentPatience covers an agent's restart, with a kubelet's first few delays or an upgrade's pull.
const agentPatience = time.Minute

// markReturningGPUs marks the GPUs that lack nothing but an agent, and have not lacked it for long. Calls wait for those.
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
		if left := since.Add(agentPatience).Sub(now); left > 0 {
			gpu.Returning = true
			c.loop.PassAgainIn(left)
		}
	}
}
