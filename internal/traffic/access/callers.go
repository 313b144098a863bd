package access

import "github.com/faas-slice/faas-slice/internal/model/apikey"

// modelAPINeedsKey reports whether /v1 needs a key.
func (c *Control) modelAPINeedsKey() bool { return c.requiresKey(Route{ModelAPI: true}) }

// Callers lists the keys with which /v1 can now be called. Where /v1 needs none, the list has one nil key.
func (c *Control) Callers() []*apikey.Key {
	keys := c.Keys.List()
	if c.FileKey.isSet() {
		keys = append(keys, keyOfFile)
	}
	if !c.modelAPINeedsKey() {
		keys = append(keys, nil)
	}
	return keys
}

// HasKey reports whether a key of that name exists.
func (c *Control) HasKey(name string) bool {
	return c.Keys.Named(name) != nil || name == apikey.FileKeyName && c.FileKey.isSet()
}
