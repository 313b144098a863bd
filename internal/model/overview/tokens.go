package overview

import (
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// TokenUse is how many tokens one key has used of one function, since the providers started.
type TokenUse struct {
	// Key is the key's name, or "" for the calls without one.
	Key       string `json:"key"`
	Function  string `json:"function"`
	Namespace string `json:"namespace"`
	model.Tokens
	// LastMinute is the input and output of the calls that have ended in the last minute.
	LastMinute int64 `json:"lastMinute"`
}

// Ref names the function.
func (u TokenUse) Ref() function.Ref { return function.Ref{Name: u.Function, Namespace: u.Namespace} }
