package suite

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func yamlThatExpandsIsRefused(t *testing.T, p *harness.Provider) {
	const cause = "aliases add more than the limit"
	aliased := func(bytes int) string { return "[&a " + strings.Repeat("x", bytes) + strings.Repeat(", *a", 300) + "]" }
	r := p.Do(t, http.MethodPut, "/system/groups", "spec: "+aliased(1<<20))
	if r.Status != http.StatusBadRequest || !strings.Contains(r.Body, cause) {
		t.Errorf("a group gave %d, %.300s", r.Status, r.Body)
	}
	status, err := p.Deploy(t.Context(), p.Function("aliased", "faas-slice/hpa-metrics="+aliased(100_000)))
	if status != http.StatusBadRequest || !strings.Contains(fmt.Sprint(err), cause) {
		t.Errorf("an annotation gave %d, %.300v", status, err)
	}
}
