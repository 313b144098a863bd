//go:build monitoring

package monitoring_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestEveryAlertIsDocumentedAndTestedBothWays(t *testing.T) {
	type ruleFile struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	type testFile struct {
		Tests []struct {
			Cases []struct {
				AlertName string
				Firing    []any `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}
	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range decode[testFile](t, read(t, "testdata/alerts.yaml")).Tests {
		for _, c := range test.Cases {
			if len(c.Firing) > 0 {
				firing[c.AlertName] = true
			} else {
				quiet[c.AlertName] = true
			}
		}
	}
	page := read(t, "../../docs/monitoring.md")
	for _, group := range decode[ruleFile](t, read(t, alertsFile)).Groups {
		for _, rule := range group.Rules {
			if !firing[rule.Alert] || !quiet[rule.Alert] {
				t.Errorf("%s needs a case in which it fires, and one in which it does not", rule.Alert)
			}
			if !strings.Contains(page, "| `"+rule.Alert+"` |") {
				t.Errorf("%s has no row in docs/monitoring.md", rule.Alert)
			}
		}
	}
}

// alertsSeeTheTrouble shows that the rules fit the series of a real provider. It takes pending alerts too, and leaves their delays to promtool.
func alertsSeeTheTrouble(t *testing.T, prometheus promv1.API) {
	want := []string{
		"FaasSliceCallsFailing failing.openfaas-fn",
		"FaasSliceCallsQueueing queued.openfaas-fn",
		"FaasSliceGPUUnhealthy ",
		"FaasSliceReplicaOverMemoryCap greedy.openfaas-fn",
		"FaasSliceReplicasWaiting unlucky.openfaas-fn",
		"FaasSliceRestartLoop greedy.openfaas-fn",
	}
	harness.Eventually(t, func() error {
		active, err := prometheus.Alerts(t.Context())
		if err != nil {
			return err
		}
		var got []string
		for _, alert := range active.Alerts {
			got = append(got, fmt.Sprint(alert.Labels["alertname"], " ", alert.Labels["function_name"]))
		}
		// A busy machine may add trouble of its own, such as a queue.
		for _, alert := range want {
			if !slices.Contains(got, alert) {
				return fmt.Errorf("%q is not among %q", alert, got)
			}
		}
		return nil
	})
}
