//go:build monitoring

// Package monitoring_test checks the chart's dashboard and alert rules. It needs prometheus and helm on the PATH.
package monitoring_test

import (
	"os"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const (
	chart         = "../../chart/faas-slice"
	alertsFile    = chart + "/monitoring/alerts.yaml"
	dashboardFile = chart + "/monitoring/dashboard.json"
)

var binaries harness.Binaries

func TestMain(m *testing.M) { os.Exit(harness.BuildAndRun(m, &binaries, "-race")) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(text)
}

// decode reads YAML or JSON.
func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	harness.Must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}
