package model

// Tokens is how many tokens a model server has read and written, for one call or for many.
type Tokens struct {
	// Input counts the whole prompt, and Cached the part of it that the server had in its cache.
	Input  int64 `json:"input"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output"`
}

// Total is what counts against a key's limit.
func (t Tokens) Total() int64 { return t.Input + t.Output }

// Add adds other counts to these.
func (t *Tokens) Add(more Tokens) {
	t.Input += more.Input
	t.Cached += more.Cached
	t.Output += more.Output
}
