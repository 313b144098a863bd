package backoff_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/backoff"
)

func TestBackoffDoublesToALimitAndForgets(t *testing.T) {
	var backoff backoff.Backoff
	var delays []time.Duration
	for now := time.Now(); len(delays) < 9; now = backoff.Until {
		delays = append(delays, backoff.Fail(now))
	}
	delays = append(delays, backoff.Fail(backoff.Until.Add(2*time.Minute)))
	if got := fmt.Sprint(delays); got != "[250ms 500ms 1s 2s 4s 8s 16s 30s 30s 250ms]" {
		t.Error(got)
	}
}
