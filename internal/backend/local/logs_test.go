package local

import (
	"slices"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/logs"
)

func TestRestoredLogsAreKeptAsTheyWere(t *testing.T) {
	p := openWithFunctionsAtZero(t, "f")
	defer p.Close()
	line := func(name, text string, second int64) logs.Message {
		return logs.Message{
			Name: name, Namespace: refOf(name).Namespace, Instance: name + "-0", Timestamp: time.Unix(second, 5).UTC(), Text: text,
		}
	}
	p.RestoreLogs([]logs.Message{line("f", "one", 1), line("gone", "two", 2), line("f", "", 3)})
	if got := p.KeptLogs(); !slices.Equal(got, []logs.Message{line("f", "one", 1), line("f", "", 3)}) {
		t.Errorf("it keeps %+v", got)
	}
}
