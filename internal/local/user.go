package local

import (
	"errors"
	"maps"
	"os"
	"path/filepath"

	"github.com/faas-slice/faas-slice/internal/container"
	"github.com/faas-slice/faas-slice/internal/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// runsAsUs tells whether a function's containers run as the provider's user, where that is not root. An MPS daemon that
// is not root's takes no other user's processes, and the driver's checkpoint calls reach no other user's.
func (p *Provider) runsAsUs(f *function.Function) bool {
	return f.Slice != nil && os.Geteuid() != 0 && (f.Slice.Mode == slice.Spatial || p.config.SameUser)
}

// setUser says who a container runs as. Where that is not the image's own user, it gives the container a home directory,
// and gives the variables of that account.
func (r *replica) setUser(spec *container.Spec, s supplies) (map[string]string, error) {
	p, env := r.provider, map[string]string{}
	spec.AsCaller = p.runsAsUs(r.function)
	if p.config.NonRoot {
		spec.UID = function.NonRootUID
	}
	if !spec.AsCaller && spec.UID == 0 {
		return env, nil
	}

	maps.Copy(env, function.AccountEnv())
	// An image that names a home may keep packages or weights there. Root's home is of no use to another user.
	if home := s.image.Getenv("HOME"); home != "" && home != "/" && home != "/root" {
		env["HOME"] = home
	}
	// The folder is on disk, since servers download weights to it, unless we could not remove another user's files from it.
	if !spec.AsCaller && os.Geteuid() != 0 {
		spec.InMemory = append(spec.InMemory, function.HomePath)
		return env, nil
	}
	home := filepath.Join(s.scratch, "home")
	spec.Mounts = append(spec.Mounts, container.Mount{From: home, To: function.HomePath})
	return env, errors.Join(os.Mkdir(home, 0o700), os.Chmod(home, 0o777))
}
