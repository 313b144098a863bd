// Package prefix tells which replica has likely cached the start of a prompt. It reduces a prompt to a chain of hashes,
// and remembers which replica got which hashes. It keeps no text.
package prefix

import "sort"

// Block is a prefix of a prompt.
type Block struct {
	// Hash covers the prompt from its start up to End. Every provider computes the same hash for the same prefix.
	Hash uint64 `json:"h"`
	// End is the prefix's length, in bytes of text. Bytes stand in for tokens, which only the server can count.
	End int `json:"e"`
}

// Prompt is the prefixes of one call's prompt, shortest first. The last is the whole prompt. A call whose body holds no
// prompt has a nil Prompt.
type Prompt []Block

// Size returns the prompt's length, in bytes of text.
func (p Prompt) Size() int {
	if len(p) == 0 {
		return 0
	}
	return p[len(p)-1].End
}

// BlocksWithin counts the blocks that end within the first so many bytes of the prompt.
func (p Prompt) BlocksWithin(bytes int) int {
	return sort.Search(len(p), func(i int) bool { return p[i].End > bytes })
}
