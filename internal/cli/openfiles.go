package cli

import (
	"net/http"
	"strings"
	"weak"

	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/server"
)

// defaultClientLimits returns the limits of a provider's servers, with the budget of open files that they share.
func defaultClientLimits() server.Limits {
	limits := server.DefaultLimits()
	// A stream of logs counts as a call, because it too can stay open for good.
	limits.Files = &server.FileBudget{IsCall: func(r *http.Request) bool {
		return strings.HasPrefix(r.URL.Path, "/function/") || openai.Serves(r.URL.Path) || r.URL.Path == "/system/logs"
	}}
	return limits
}

// newTable returns the provider's routing table, and lets the budget of open files ask it how many calls have a replica.
func (o *serverOptions) newTable() *routing.Table {
	table := routing.NewTable(o.routing)
	// The options outlive a provider that has been upgraded, and must not keep its table in memory.
	whileInUse := weak.Make(table)
	o.clients.Files.Forwarded = func() (calls int) {
		table := whileInUse.Value()
		if table == nil {
			return 0
		}
		for _, f := range table.Stats() {
			for _, r := range f.Replicas {
				calls += r.Inflight
			}
		}
		return calls
	}
	return table
}
