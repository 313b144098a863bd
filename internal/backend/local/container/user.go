package container

import (
	"errors"
	"maps"
	"os"
	"path/filepath"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Users decides which user a replica's container runs as. Its methods take the sharing mode of the replica's GPU slice,
// or "" for a replica without a GPU.
type Users struct {
	// NonRoot runs containers as function.NonRootUID.
	NonRoot bool
	// SameUser runs the containers of temporal slices as this process's user, unless that user is root.
	SameUser bool
}

// AsCaller reports whether a container must run as this process's user. That is never needed when this process is root.
// Otherwise the MPS daemon accepts, and the driver's checkpoint calls reach, only processes of the same user.
func (u Users) AsCaller(mode slice.Mode) bool {
	return mode != "" && os.Geteuid() != 0 && (mode == slice.Spatial || u.SameUser)
}

// Assign sets the user in a spec. If that is not the image's own user, Assign also gives the container a home
// directory, and returns the environment variables that describe the account.
func (u Users) Assign(engine *Engine, spec *Spec, mode slice.Mode, image Image) (map[string]string, error) {
	env := map[string]string{}
	spec.AsCaller = u.AsCaller(mode)
	if u.NonRoot {
		spec.UID = function.NonRootUID
	}
	if !spec.AsCaller && spec.UID == 0 {
		return env, nil
	}
	uid := spec.UID
	if spec.AsCaller {
		uid = os.Geteuid()
	}
	// Rootless Docker runs this user's containers as root.
	asRoot := spec.AsCaller && engine.Rootless && !engine.podman
	// The chosen user may be the image's own: a workstation's first user and many images' user are both 1000. The image
	// then already has an account for that user, with files in its home directory.
	if imageUser, known := engine.imageUID(image); known && imageUser == uid && !asRoot {
		return env, nil
	}

	maps.Copy(env, function.AccountEnv())
	// A home directory that the image names is kept, because it may contain packages or weights. Root's home directory
	// is of no use to another user.
	if home := image.Getenv("HOME"); home != "" && home != "/" && home != "/root" {
		env["HOME"] = home
	}
	// The home directory is normally on disk, because servers download weights to it. It is in memory if this process
	// would not be allowed to delete the files that the container's user creates.
	if !spec.AsCaller && os.Geteuid() != 0 {
		spec.InMemory = append(spec.InMemory, function.HomePath)
		return env, nil
	}
	home := filepath.Join(spec.Scratch, "home")
	spec.Mounts = append(spec.Mounts, Mount{From: home, To: function.HomePath})
	return env, errors.Join(os.Mkdir(home, 0o700), os.Chmod(home, 0o777))
}
