package cli

import (
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
)

// newLedger returns the ledger of tokens for the calls that a table routes.
func (o *serverOptions) newLedger(table *routing.Table) *usage.Ledger {
	control := o.access.control
	return usage.NewLedger(func(account usage.Account) bool {
		return table.Has(account.Function) && (account.Key == "" || control.HasKey(account.Key))
	})
}
