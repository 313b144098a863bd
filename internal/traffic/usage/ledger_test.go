package usage

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

func TestLedgerKeepsTotalsAndForgetsOnlyWhatIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger := NewLedger(func(account Account) bool { return account.Key == "kept" })
		check := func(accounts int, total, lastMinute int64) {
			t.Helper()
			balances := ledger.Balances()
			for _, b := range balances {
				if len(balances) != accounts || b.Total() != total || b.LastMinute != lastMinute {
					t.Errorf("got %+v", balances)
				}
			}
			if len(balances) == 0 {
				t.Error("all is forgotten")
			}
		}
		for range 4 {
			time.Sleep(25 * time.Second)
			for _, key := range []string{"kept", "revoked"} {
				ledger.Add(Account{Key: key}, model.Tokens{Input: 7, Cached: 2, Output: 3})
			}
		}
		ledger.Add(Account{Key: "idle"}, model.Tokens{})
		check(2, 40, 30)
		time.Sleep(2 * time.Minute)
		check(2, 40, 0)
		time.Sleep(keptAfterEnd)
		check(1, 40, 0)
	})
}
