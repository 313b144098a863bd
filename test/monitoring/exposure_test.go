//go:build monitoring

package monitoring_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func renderProvider(t *testing.T, flags string) corev1.PodTemplateSpec {
	t.Helper()
	documents := strings.Split(render(t, flags+" -s templates/provider.yaml"), "\n---\n")
	return decode[appsv1.Deployment](t, documents[len(documents)-1]).Spec.Template
}

func TestChartHasEveryClientOfThePortUseTLS(t *testing.T) {
	for secret, scheme := range map[string]corev1.URIScheme{"": "", "from-cert-manager": corev1.URISchemeHTTPS} {
		flags := "--set serviceMonitor.enabled=true,tls.existingSecret=" + secret
		pod := renderProvider(t, flags)
		provider := pod.Spec.Containers[0]
		for _, probe := range []*corev1.Probe{provider.StartupProbe, provider.ReadinessProbe, provider.LivenessProbe} {
			if probe.HTTPGet.Scheme != scheme {
				t.Errorf("with the Secret %q, a probe is %+v", secret, probe.HTTPGet)
			}
		}
		monitors := render(t, flags+" -s templates/servicemonitor.yaml")
		want := strings.ToLower(string(scheme))
		if pod.Annotations["prometheus.io/scheme"] != want || strings.Contains(monitors, "scheme: https") != (secret != "") {
			t.Errorf("with the Secret %q, Prometheus is told %v and:\n%s", secret, pod.Annotations, monitors)
		}
	}
}

func TestChartMountsTheWholeSecretWhereTheFlagsPoint(t *testing.T) {
	pod := renderProvider(t, "--set tls.existingSecret=from-cert-manager").Spec
	provider := pod.Containers[0]
	mount, volume := provider.VolumeMounts[len(provider.VolumeMounts)-1], pod.Volumes[len(pod.Volumes)-1]
	if mount.Name != volume.Name || mount.SubPath != "" || volume.Secret.SecretName != "from-cert-manager" {
		t.Errorf("%+v is mounted as %+v", volume, mount)
	}
	harness.Must(t, harness.Contains(fmt.Sprint(provider.Args),
		"--tls-cert="+mount.MountPath+"/"+corev1.TLSCertKey, "--tls-key="+mount.MountPath+"/"+corev1.TLSPrivateKeyKey))
}

func TestChartSetsTheFlagsForCallersOnlyWhenAsked(t *testing.T) {
	args := func(flags string) string { return fmt.Sprint(renderProvider(t, flags).Spec.Containers[0].Args) }
	asked, plain := args("--set requireKey=true,accessLog=true,corsOrigins={https://chat.example.com/,*}"), args("")
	for _, flag := range []string{"--require-key", "--access-log=-", "--cors-origin=https://chat.example.com/", "--cors-origin=*"} {
		if !strings.Contains(asked, flag) || strings.Contains(plain, flag) {
			t.Errorf("the flags are %s when %s is asked for, and else %s", asked, flag, plain)
		}
	}
	output, err := exec.CommandContext(t.Context(), "helm", "template", chart, "--set", "corsOrigins={chat.example.com}").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "corsOrigins") {
		t.Errorf("an origin without a scheme gives %v: %.300s", err, output)
	}
}
