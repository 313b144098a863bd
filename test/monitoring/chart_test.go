//go:build monitoring

package monitoring_test

import (
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

type manifest struct {
	Kind     string
	Metadata struct {
		Namespace string
		Labels    map[string]string
	}
	Data map[string]string
	Spec any
}

func render(t *testing.T, flags string) string {
	t.Helper()
	helm := exec.CommandContext(t.Context(), "helm", strings.Fields("template "+chart+" --namespace ours "+flags)...)
	helm.Stderr = t.Output()
	output, err := helm.Output()
	harness.Must(t, err)
	return string(output)
}

func TestChartShipsNeitherByDefault(t *testing.T) {
	all := render(t, "")
	for _, text := range []string{"PrometheusRule", "grafana_dashboard"} {
		if strings.Contains(all, text) {
			t.Errorf("the defaults have a %s", text)
		}
	}
}

func TestChartWrapsTheRulesUnchanged(t *testing.T) {
	got := decode[manifest](t, render(t, "--set prometheusRule.enabled=true,prometheusRule.labels.release=theirs -s templates/prometheusrule.yaml"))
	if got.Kind != "PrometheusRule" || got.Metadata.Namespace != "ours" || got.Metadata.Labels["release"] != "theirs" {
		t.Errorf("it is a %s with %+v", got.Kind, got.Metadata)
	}
	if !reflect.DeepEqual(got.Spec, decode[any](t, read(t, alertsFile))) {
		t.Errorf("its rules differ from the file's: %v", got.Spec)
	}
}

func TestChartWrapsTheDashboardUnchanged(t *testing.T) {
	got := decode[manifest](t, render(t, "--set dashboard.enabled=true,dashboard.namespace=grafana -s templates/dashboard.yaml"))
	if got.Kind != "ConfigMap" || got.Metadata.Namespace != "grafana" || got.Metadata.Labels["grafana_dashboard"] != "1" {
		t.Errorf("it is a %s with %+v", got.Kind, got.Metadata)
	}
	if got.Data["faas-slice.json"] != read(t, dashboardFile) {
		t.Errorf("its dashboard differs from the file: %v", got.Data)
	}
}
