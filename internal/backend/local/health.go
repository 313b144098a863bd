package local

// Health returns an error while the provider's control loop has stalled. It never blocks, and the error names no path.
func (p *Provider) Health() error { return p.loop.Stalled() }
