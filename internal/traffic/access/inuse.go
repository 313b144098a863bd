package access

// KeysInUse reports whether /v1 needs a key.
func (g *Gate) KeysInUse() bool { return g.requiresKey(Route{ModelAPI: true}) }
