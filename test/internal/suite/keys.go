package suite

import (
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// keyTests are the tests that make API keys. The first key closes /v1 for good, so they stay apart from cpuTests and gpuTests,
// which must make none. On one machine they have a provider of their own (go test ./test/local -run TestSuiteWithKeys/CPU/NAME).
// In a cluster they are one step, after which the keys' objects are deleted and the providers are restarted.
//
// They run in parallel on a provider whose /v1 needs a key already. Each needs its own names for keys, functions and models.
var keyTests = tests{
	"KeyReachesOnlyItsModels":               keyReachesOnlyItsModels,
	"ResponseIsOnItsReplicaForItsKeyAlone":  responseIsOnItsReplicaForItsKeyAlone,
	"KeyExpires":                            keyExpires,
	"CallsBeyondAnEnginesSlotsWait":         callsBeyondAnEnginesSlotsWait,
	"LimitIsForAllProviders":                limitOfRequestsIsForAllProvidersTogether,
	"OneOfManyMakersGetsAKeysName":          oneOfManyMakersGetsAKeysName,
	"KeyCommandMakesListsAndRevokes":        keyCommandMakesListsAndRevokes,
	"KeyIsMadeUsedListedAndRevoked":         keyIsMadeUsedListedAndRevoked,
	"TokensEqualTheServersOwnCounts":        tokensEqualTheServersOwnCounts,
	"CallsGoBeforeABacklogByPriorityAndKey": callsGoBeforeABacklogByPriorityAndKey,
}

// RunWithKeys runs the tests that make API keys, on a provider that has never had one.
func RunWithKeys(t *testing.T, p *harness.Provider) {
	firstKeyClosesTheModelAPIForGood(t, p)
	run(t, p, keyTests, nil)
}
