package local

import (
	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func (p *Provider) users() container.Users {
	return container.Users{NonRoot: p.config.NonRoot, SameUser: p.config.SameUser}
}

// runsAsUs tells whether a function's containers run as the provider's user, where that is not root.
func (p *Provider) runsAsUs(f *function.Function) bool { return p.users().AsCaller(sliceMode(f)) }

// sliceMode gives "" for a function that has no slice.
func sliceMode(f *function.Function) slice.Mode {
	if f.Slice == nil {
		return ""
	}
	return f.Slice.Mode
}
