package kubeobject_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestForcedUIDGetsAnAccount(t *testing.T) {
	const (
		home    = "HOME=" + function.HomePath
		account = home + " USER=faas-slice"
	)
	for _, c := range []struct {
		pod, container string
		nonRoot        bool
		env            string
		homes          int
	}{
		{},
		{nonRoot: true, env: account, homes: 1},
		{pod: "securityContext: {runAsUser: 12000},", env: account, homes: 1},
		{pod: "securityContext: {runAsUser: 1234},", env: "USER=faas-slice"},
		{container: "securityContext: {runAsUser: 1234}", env: "USER=faas-slice"},
		{pod: "securityContext: {runAsUser: 1234},", container: "securityContext: {runAsUser: 0}"},
		{nonRoot: true, container: "env: [{name: HOME, value: /srv}]", env: "USER=faas-slice HOME=/srv"},
		{nonRoot: true, container: "envFrom: [{secretRef: {name: db}}]", env: home + " LOGNAME=faas-slice", homes: 1},
		{nonRoot: true, container: "volumeMounts: [{name: own, mountPath: " + function.HomePath + "}]", env: account, homes: 1},
	} {
		f, err := parse(t, "{"+c.pod+" containers: [{name: a, image: a, "+c.container+"}]}")
		if err != nil {
			t.Fatal(err)
		}
		container := f.NewPod(fleet.Start{Name: "f-0"}, kubeobject.PodOptions{NonRoot: c.nonRoot}, kubeobject.PodDependencies{}).Spec.Containers[0]
		var env []string
		for _, variable := range container.Env {
			if slices.Contains([]string{"HOME", "USER", "LOGNAME"}, variable.Name) {
				env = append(env, variable.Name+"="+variable.Value)
			}
		}
		homes := slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath != function.HomePath })
		if strings.Join(env, " ") != c.env || len(homes) != c.homes {
			t.Errorf("%+v gives %q and the mounts %+v", c, env, homes)
		}
	}
}
