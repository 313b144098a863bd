package controller

import (
	"time"
)

// agentPatience covers an agent's restart, with a kubelet's first few delays or an upgrade's pull.
const agentPatience = time.Minute

// awaitAgents marks the GPUs that lack nothing but an agent, and have not done so for long.
func (c *controller) awaitAgents(o *observation) {
	before := c.agentless
	c.agentless = map[string]time.Time{}
	for i := range o.GPUs {
		gpu := &o.GPUs[i]
		if !gpu.OnlyLacksAgent {
			continue
		}
		since, known := before[gpu.UUID]
		if !known {
			since = o.Now
		}
		c.agentless[gpu.UUID] = since
		if left := since.Add(agentPatience).Sub(o.Now); left > 0 {
			gpu.Returning = true
			c.passAgainIn(left)
		}
	}
}
