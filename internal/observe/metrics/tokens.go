package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
)

// maxUnusedAccounts bounds the pairs of a key and a model that have series before their first call.
const maxUnusedAccounts = 2000

var tokensTotal = describe("tokens_total",
	"Tokens that the model servers have counted. Those of the kind cached are a part of input.", "function_name", "key", "kind")

// Tokens exports the ledger. callers lists the keys that can call models, with nil for calls that have none.
func Tokens(ledger *usage.Ledger, table *routing.Table, callers func() []*apikey.Key) prometheus.Collector {
	return tokensCollector{ledger, table, callers}
}

type tokensCollector struct {
	ledger  *usage.Ledger
	table   *routing.Table
	callers func() []*apikey.Key
}

// Describe implements prometheus.Collector.
func (tokensCollector) Describe(out chan<- *prometheus.Desc) { out <- tokensTotal }

// Collect implements prometheus.Collector.
func (c tokensCollector) Collect(out chan<- prometheus.Metric) {
	accounts := c.possibleAccounts()
	for _, balance := range c.ledger.Balances() {
		accounts[balance.Account] = balance.Tokens
	}
	for account, tokens := range accounts {
		name := account.Function.String()
		for kind, count := range map[string]int64{"input": tokens.Input, "cached": tokens.Cached, "output": tokens.Output} {
			out <- prometheus.MustNewConstMetric(tokensTotal, prometheus.CounterValue, float64(count), name, account.Key, kind)
		}
	}
}

// possibleAccounts returns no tokens for each key with each model that it may call, since increase() misses whatever a series
// has when it is first scraped. If there are too many such pairs, it returns none.
func (c tokensCollector) possibleAccounts() map[usage.Account]model.Tokens {
	accounts, keys := map[usage.Account]model.Tokens{}, c.callers()
	for _, name := range c.table.ModelNames() {
		claims := c.table.ModelClaims(name)
		for _, key := range keys {
			if len(claims) == 0 || !key.MayCall(name) {
				continue
			}
			account := usage.Account{Function: claims[0].By}
			if key != nil {
				account.Key = key.Name
			}
			accounts[account] = model.Tokens{}
		}
		if len(accounts) > maxUnusedAccounts {
			return map[usage.Account]model.Tokens{}
		}
	}
	return accounts
}
