// Package apikey defines the API keys that callers send: what a key allows, and how it is stored.
package apikey

import (
	"slices"
	"time"
)

// FileKeyName is the name of the key in --openai-key-file. No stored key may have it.
const FileKeyName = "openai-key-file"

// Spec is what an administrator says about a key. Every zero value but the name's means "no restriction".
type Spec struct {
	// Name stands for the key in metrics, in logs and in the API.
	Name string `json:"name"`
	// Models are the OpenAI model names that the key may call, as callers write them, and the functions that it may call
	// under /function.
	Models []string `json:"models,omitempty"`
	// Priority orders the calls that wait. A higher one goes first, and a call without a key has 0.
	Priority          int       `json:"priority,omitempty"`
	RequestsPerMinute int64     `json:"requestsPerMinute,omitempty"`
	TokensPerMinute   int64     `json:"tokensPerMinute,omitempty"`
	Expires           time.Time `json:"expires,omitzero"`
}

// Key is a key as it is stored. It has the hash of the secret that callers send, and never the secret.
type Key struct {
	Spec
	Created time.Time `json:"created"`
	Hash    Hash      `json:"hash"`
}

// ID tells a key from an earlier one that had the same name. It is the same on every provider, and empty for a nil key.
func (k *Key) ID() string {
	switch {
	case k == nil:
		return ""
	case k.Name == FileKeyName:
		return FileKeyName // It stays the same key when its file changes.
	}
	return k.Hash.short()
}

// MayCall reports whether the key allows a model name. A nil key, which stands for a call that needs none, allows all.
func (k *Key) MayCall(model string) bool {
	return k == nil || len(k.Models) == 0 || slices.Contains(k.Models, model)
}

// ExpiredAt reports whether the key has expired by that time.
func (s Spec) ExpiredAt(now time.Time) bool { return !s.Expires.IsZero() && !now.Before(s.Expires) }
