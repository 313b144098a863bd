package activity

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
)

// tokenUsesKept is how many pairs of a key and a function a report or an overview has. The metrics have all.
const tokenUsesKept = 1000

// tokenUses returns the busiest accounts of a ledger, and whether it has more.
func tokenUses(ledger *usage.Ledger) (uses []overview.TokenUse, more bool) {
	for _, b := range ledger.Balances() {
		uses = append(uses, overview.TokenUse{
			Key: b.Key, Function: b.Function.Name, Namespace: b.Function.Namespace, Tokens: b.Tokens, LastMinute: b.LastMinute,
		})
	}
	return busiest(uses)
}

// busiest sorts by the tokens of the last minute and then by all tokens, and cuts the list to its limit.
func busiest(uses []overview.TokenUse) (kept []overview.TokenUse, more bool) {
	slices.SortFunc(uses, func(a, b overview.TokenUse) int {
		if order := cmp.Or(cmp.Compare(b.LastMinute, a.LastMinute), cmp.Compare(b.Total(), a.Total())); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Key, b.Key), a.Ref().Compare(b.Ref()))
	})
	return uses[:min(len(uses), tokenUsesKept)], len(uses) > tokenUsesKept
}

// addTokens adds up the providers' tokens, for the functions that are shown.
func (h Collected) addTokens(live *overview.Live, shown map[function.Ref]*functionTotals) {
	var sums []overview.TokenUse
	positions := map[usage.Account]int{}
	for _, report := range h.Reports {
		live.MoreTokens = live.MoreTokens || report.MoreTokens
		for _, use := range report.Tokens {
			account := usage.Account{Function: use.Ref(), Key: use.Key}
			if at, seen := positions[account]; seen {
				sums[at].Add(use.Tokens)
				sums[at].LastMinute += use.LastMinute
			} else if shown[account.Function] != nil {
				positions[account] = len(sums)
				sums = append(sums, use)
			}
		}
	}
	kept, more := busiest(sums)
	live.Tokens, live.MoreTokens = kept, live.MoreTokens || more
}
