package container

import (
	"errors"
	"maps"
	"os"
	"path/filepath"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Users decides who a replica's container runs as. Its methods take the mode of the replica's slice, or "" for none.
type Users struct {
	// NonRoot runs containers as function.NonRootUID.
	NonRoot bool
	// SameUser runs temporal containers as this process's user, where that is not root.
	SameUser bool
}

// AsCaller tells whether a container runs as this process's user, where that is not root. An MPS daemon that
// is not root's takes no other user's processes, and the driver's checkpoint calls reach no other user's.
func (u Users) AsCaller(mode slice.Mode) bool {
	return mode != "" && os.Geteuid() != 0 && (mode == slice.Spatial || u.SameUser)
}

// Assign sets a spec's user. Where that is not the image's own user, it gives the container a home directory,
// and gives the variables of that account.
func (u Users) Assign(engine *Engine, spec *Spec, mode slice.Mode, image Image) (map[string]string, error) {
	env := map[string]string{}
	spec.AsCaller = u.AsCaller(mode)
	if u.NonRoot {
		spec.UID = function.NonRootUID
	}
	if !spec.AsCaller && spec.UID == 0 {
		return env, nil
	}
	// A workstation's first user and many images' user are both 1000. The image then has an account, and files in its home.
	uid := spec.UID
	if spec.AsCaller {
		uid = os.Geteuid()
	}
	// Rootless Docker runs this user's containers as root.
	asRoot := spec.AsCaller && engine.Rootless && !engine.podman
	if own, known := engine.ownUID(image); known && own == uid && !asRoot {
		return env, nil
	}

	maps.Copy(env, function.AccountEnv())
	// An image that names a home may keep packages or weights there. Root's home is of no use to another user.
	if home := image.Getenv("HOME"); home != "" && home != "/" && home != "/root" {
		env["HOME"] = home
	}
	// The folder is on disk, since servers download weights to it, unless we could not remove another user's files from it.
	if !spec.AsCaller && os.Geteuid() != 0 {
		spec.InMemory = append(spec.InMemory, function.HomePath)
		return env, nil
	}
	home := filepath.Join(spec.Scratch, "home")
	spec.Mounts = append(spec.Mounts, Mount{From: home, To: function.HomePath})
	return env, errors.Join(os.Mkdir(home, 0o700), os.Chmod(home, 0o777))
}
