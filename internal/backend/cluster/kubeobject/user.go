package kubeobject

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// addServiceAccountAndUser sets the pod's service account, and the user that the function's container runs as.
func (f *Function) addServiceAccountAndUser(spec *corev1.PodSpec, options PodOptions) {
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, f.ServiceAccount)
	container := &spec.Containers[0]
	if options.NonRoot {
		container.SecurityContext = cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
		container.SecurityContext.RunAsUser = new(int64(function.NonRootUID))
	}
	// Every image has an account for root, but it may have none for another UID.
	if uid := forcedUID(spec); uid != nil && *uid != 0 {
		// The writer of a SharePod may have named the image's own user, whose home holds packages or weights.
		addUserEnv(spec, *uid == function.NonRootUID)
	}
}

// forcedUID returns the UID that replaces the image's user in the function's container, or nil if there is none.
func forcedUID(spec *corev1.PodSpec) *int64 {
	if own := spec.Containers[0].SecurityContext; own != nil && own.RunAsUser != nil {
		return own.RunAsUser
	}
	if spec.SecurityContext != nil {
		return spec.SecurityContext.RunAsUser
	}
	return nil
}

// addUserEnv sets the variables that give a user name to a UID that the image may not know. If withHome is set, it also
// adds a writable home. The function's own variables take precedence.
func addUserEnv(spec *corev1.PodSpec, withHome bool) {
	container := &spec.Containers[0]
	env := function.AccountEnv()
	if !withHome {
		delete(env, "HOME")
	}
	if len(container.EnvFrom) > 0 {
		// Our USER would replace one from envFrom, whose keys are not known here. Python reads LOGNAME as well.
		env["LOGNAME"] = env["USER"]
		delete(env, "USER")
	}
	for _, own := range container.Env {
		delete(env, own.Name)
	}
	// The added variables come first, so that the function's own variables can refer to $(HOME).
	var added []corev1.EnvVar
	for _, name := range slices.Sorted(maps.Keys(env)) {
		added = append(added, corev1.EnvVar{Name: name, Value: env[name]})
	}
	container.Env = append(added, container.Env...)

	mounted := hasMountAt(container, function.HomePath)
	if env["HOME"] != "" && !mounted {
		home := corev1.VolumeMount{Name: addedVolumePrefix + "home", MountPath: function.HomePath}
		mount(spec, container, home, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	}
}
