package kubeobject

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	shmPath = "/dev/shm"
	// addedVolumePrefix begins the names of the volumes that faas-slice adds to a pod, and that the SharePod does not
	// have.
	addedVolumePrefix = "faas-slice-"
)

// addServerSettings gives the first container what the function's annotations ask for: its command and arguments,
// variables, shared memory, and model and cache folders.
func (f *Function) addServerSettings(spec *corev1.PodSpec, secretKeys map[string]string) {
	server, container := f.Server, &spec.Containers[0]
	// The podSpec's own command and arguments give way to the user's annotations, but not to an engine's defaults.
	ownsCommand, ownsArgs := len(container.Command) > 0, len(container.Args) > 0
	if len(server.Command) > 0 && (!ownsCommand || !f.isDefault(function.KeyCommand)) {
		container.Command = server.Command
	}
	switch {
	case len(server.Args) == 0:
	case !ownsArgs || !f.isDefault(function.KeyArgs):
		container.Args = server.Args
	case !ownsCommand:
		container.Args = slices.Concat(server.Args, container.Args)
	}
	// The function's own variables may replace XDG_CACHE_HOME.
	var env []corev1.EnvVar
	folders := server.FolderEnv(function.ModelPath, function.CachePath)
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		if !slices.ContainsFunc(container.Env, func(own corev1.EnvVar) bool { return own.Name == name }) {
			env = append(env, corev1.EnvVar{Name: name, Value: folders[name]})
		}
	}
	for _, v := range server.SecretEnv {
		env = append(env, corev1.EnvVar{Name: v.Name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: v.Secret}, Key: cmp.Or(secretKeys[v.Secret], v.Secret),
		}}})
	}
	container.Env = append(env, container.Env...)

	if server.ShmBytes > 0 && !hasMountAt(container, shmPath) {
		inMemory := &corev1.EmptyDirVolumeSource{
			Medium: corev1.StorageMediumMemory, SizeLimit: resource.NewQuantity(server.ShmBytes, resource.BinarySI),
		}
		at := corev1.VolumeMount{Name: addedVolumePrefix + "shm", MountPath: shmPath}
		mount(spec, container, at, corev1.VolumeSource{EmptyDir: inMemory})
	}
	f.addFolders(spec)
}

// addFolders mounts the model and cache folders. Folders on the same claim share one volume, since a kubelet cannot
// mount a claim twice for one pod.
func (f *Function) addFolders(spec *corev1.PodSpec) {
	model, cache, container := f.Server.Model, f.Server.Cache, &spec.Containers[0]
	add := func(name string, folder *function.Folder, at corev1.VolumeMount) {
		i := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == folder.Claim
		})
		if i < 0 {
			i = len(spec.Volumes)
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: addedVolumePrefix + name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: folder.Claim, ReadOnly: at.ReadOnly},
			}})
		}
		at.Name, at.SubPath = spec.Volumes[i].Name, folder.Path
		container.VolumeMounts = append(container.VolumeMounts, at)
	}
	if cache != nil {
		add("cache", cache, corev1.VolumeMount{MountPath: function.CachePath})
		// A new volume belongs to root, and the image's user may be another.
		spec.SecurityContext = cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
		if spec.SecurityContext.FSGroup == nil {
			spec.SecurityContext.FSGroup = new(int64(function.NonRootUID))
			spec.SecurityContext.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
		}
	}
	if model != nil {
		add("model", model, corev1.VolumeMount{MountPath: function.ModelPath, ReadOnly: true})
	}
}

// PortOf gives the port that a pod serves calls on.
func PortOf(pod *corev1.Pod) int {
	port, _ := function.PortOf(pod.Annotations) // The port was valid when the pod was made.
	return port
}
