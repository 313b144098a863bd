package access

import "github.com/faas-slice/faas-slice/internal/model/apikey"

// Callers lists the keys with which /v1 can now be called. Where /v1 needs none, the list has one nil key.
func (g *Gate) Callers() []*apikey.Key {
	keys := g.Keys.List()
	if g.FileKey.isSet() {
		keys = append(keys, keyOfFile)
	}
	if !g.requiresKey(Route{ModelAPI: true}) {
		keys = append(keys, nil)
	}
	return keys
}

// HasKey reports whether a key of that name exists.
func (g *Gate) HasKey(name string) bool {
	return g.Keys.Named(name) != nil || name == apikey.FileKeyName && g.FileKey.isSet()
}
