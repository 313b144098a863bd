//go:build monitoring

package monitoring_test

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

type dashboard struct {
	Panels     []panel
	Templating struct {
		List []struct{ Name, Type, Query, AllValue string }
	}
}

type panel struct {
	Title, Type string
	Targets     []target
	// Panels are those of a row that is collapsed.
	Panels []panel
}

type target struct{ Expr, LegendFormat string }

// figures are what the troubled provider must show, as "title: legend". Two instances show it, and none may be doubled.
var figures = map[string]float64{
	"GPUs: all":                                  3,
	"GPUs: simulated":                            3,
	"Unhealthy GPUs: unhealthy":                  1,
	"Booked: compute":                            0.75 / 3,
	"Booked: memory":                             6.0 / 48,
	"Replicas waiting: waiting":                  1,
	"Replicas: wanted":                           7,
	"Where models are: parked":                   1,
	"Where models are: stopped":                  0,
	"Host memory:  parked":                       2 << 30,
	"Host memory:  budget":                       8 << 30,
	"Waiting replicas: unlucky.openfaas-fn":      1,
	"Time shares: shared.openfaas-fn request":    0.25,
	"Memory against the cap: queued.openfaas-fn": 0.5,
	"Cached share of a prompt: chat.openfaas-fn": 1,
}

var legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)

func everyPanelHasData(t *testing.T, prometheus promv1.API) {
	board := decode[dashboard](t, read(t, dashboardFile))
	values := []string{"$__rate_interval", "1m", "$__range", "1h"}
	for _, variable := range board.Templating.List {
		values = append(values, "$"+variable.Name, variable.AllValue)
	}
	filled, panels := strings.NewReplacer(values...), board.Panels
	for _, row := range board.Panels {
		panels = append(panels, row.Panels...)
	}
	harness.Eventually(t, func() (problems error) {
		shown := map[string]float64{}
		for _, p := range panels {
			if len(p.Targets) == 0 && p.Type != "row" {
				t.Fatalf("%s has no query", p.Title)
			}
			for _, target := range p.Targets {
				answer, _, _, err := prometheus.Query(t.Context(), filled.Replace(target.Expr), time.Now())
				if err != nil {
					return fmt.Errorf("%s: %w", p.Title, err)
				}
				samples := slices.DeleteFunc(answer.(model.Vector), func(s *model.Sample) bool { return math.IsNaN(float64(s.Value)) })
				if len(samples) == 0 {
					problems = errors.Join(problems, fmt.Errorf("%s has no data for %s", p.Title, target.Expr))
				}
				for _, sample := range samples {
					line := p.Title + ": " + target.legend(sample.Metric)
					if _, twice := shown[line]; twice {
						t.Fatalf("two lines are called %q", line)
					}
					shown[line] = float64(sample.Value)
				}
			}
		}
		for _, line := range []string{"Tokens a minute by key: team", "Tokens by key and model: no key, chat.openfaas-fn"} {
			if shown[line] <= 0 {
				problems = errors.Join(problems, fmt.Errorf("%q shows nothing", line))
			}
		}
		for line, want := range figures {
			if got := shown[line]; math.Abs(got-want) > 1e-9 {
				problems = errors.Join(problems, fmt.Errorf("%q is %v, and not %v", line, got, want))
			}
		}
		return problems
	})
}

func (t target) legend(labels model.Metric) string {
	return legendLabel.ReplaceAllStringFunc(t.LegendFormat, func(name string) string {
		return string(labels[model.LabelName(strings.Trim(name, "{}"))])
	})
}

func everyVariableHasChoices(t *testing.T, prometheus promv1.API) {
	for _, variable := range decode[dashboard](t, read(t, dashboardFile)).Templating.List {
		if variable.Type == "datasource" {
			continue
		}
		query := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query)
		if query == nil {
			t.Fatalf("%s has a query that this test cannot run: %s", variable.Name, variable.Query)
		}
		harness.Eventually(t, func() error {
			choices, _, _, err := prometheus.LabelValues(t.Context(), query[2], query[1:2], time.Time{}, time.Time{})
			if err == nil && len(choices) == 0 {
				return fmt.Errorf("%s has no choices", variable.Name)
			}
			return err
		})
	}
}
