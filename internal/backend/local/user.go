package local

import (
	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// users returns the provider's settings for which user a container runs as.
func (p *Provider) users() container.Users {
	return container.Users{NonRoot: p.config.NonRoot, SameUser: p.config.SameUser}
}

// runsAsProviderUser tells whether the provider is not root and runs a function's containers as its own user.
func (p *Provider) runsAsProviderUser(f *function.Function) bool {
	return p.users().AsCaller(sliceMode(f))
}

// sliceMode returns how a function shares its GPU, or "" if it has no GPU slice.
func sliceMode(f *function.Function) slice.Mode {
	if f.Slice == nil {
		return ""
	}
	return f.Slice.Mode
}
