package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
)

var newYear = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestExpiryIsADurationADateOrATime(t *testing.T) {
	const day, refused = 24 * time.Hour, 0
	for text, after := range map[string]time.Duration{
		"30d": 30 * day, "12h": 12 * time.Hour, "2w": 14 * day, "1d12h": 36 * time.Hour, " 1.5h ": 90 * time.Minute,
		"2030-01-31": 30 * day, "2030-01-01T03:00:00+01:00": 2 * time.Hour,
		"": refused, "0": refused, "30": refused, "-1h": refused, "2029-12-31": refused, "2030-02-30": refused, "9999y": refused,
	} {
		got, err := parseExpiry(text, newYear)
		if (err != nil) != (after == refused) || err == nil && got.Sub(newYear) != after {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
}

// The zero time would make a key that never expires.
func FuzzAcceptedExpiryIsInTheFuture(f *testing.F) {
	for _, seed := range []string{"30d", "1.5h", "0001-01-01", "2030-01-31T18:00:00Z", "292y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		expires, err := parseExpiry(text, newYear)
		if spec := (apikey.Spec{Expires: expires}); err == nil && (spec.ExpiredAt(newYear) || !spec.ExpiredAt(expires)) {
			t.Fatalf("%q gave %s", text, expires)
		}
	})
}

func TestKeysTableShowsWhichKeysAdmitNoCalls(t *testing.T) {
	table := keysTable([]apikey.Listed{
		{Spec: apikey.Spec{Name: "broken"}, Damaged: "cut\x1b[2J short"},
		{Spec: apikey.Spec{Name: "free"}, Created: newYear},
		{Spec: apikey.Spec{Name: "old", Expires: newYear}, Created: newYear},
	}, newYear)
	words := strings.Join(strings.Fields(table), " ")
	for _, want := range []string{"free 0 - - 2030-01-01 never (all)", "2030-01-01T00:00:00Z (expired)", "broken admits no calls: cut"} {
		if !strings.Contains(words, want) || strings.Contains(table, "\x1b") {
			t.Errorf("%q lacks %q, or has an escape", table, want)
		}
	}
}
