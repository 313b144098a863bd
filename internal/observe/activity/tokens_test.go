package activity_test

import (
	"fmt"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
)

func TestTokensOfAllProvidersAreAddedUpAndTheBusiestKept(t *testing.T) {
	ref := function.Ref{Name: "f", Namespace: "ns"}
	report := func(keys int) activity.Report {
		ledger := usage.NewLedger(func(usage.Account) bool { return true })
		for i := range keys {
			ledger.Add(usage.Account{Function: ref, Key: fmt.Sprint(i)}, model.Tokens{Input: int64(2000 - i), Cached: 1, Output: 2})
		}
		ledger.Add(usage.Account{Function: function.Ref{Name: "deleted"}}, model.Tokens{Input: 1e6})
		return activity.NewRecorder(routing.NewTable(routing.DefaultLimits())).WithTokens(ledger).Report()
	}
	for keys, more := range map[int]bool{999: false, 1500: true} {
		fleet := overview.Fleet{Functions: []overview.Function{{Deployment: types.FunctionDeployment{Service: "f", Namespace: "ns"}}}}
		activity.Collected{Reports: []activity.Report{report(1), report(keys)}}.AddTo(&fleet)
		first := overview.TokenUse{
			Key: "0", Function: "f", Namespace: "ns", Tokens: model.Tokens{Input: 4000, Cached: 2, Output: 4}, LastMinute: 4004,
		}
		if live := fleet.Live; len(live.Tokens) != 999 || live.Tokens[0] != first || live.MoreTokens != more {
			t.Errorf("%d keys give %d rows from %+v on, and more is %v", keys, len(live.Tokens), live.Tokens[0], live.MoreTokens)
		}
	}
}
