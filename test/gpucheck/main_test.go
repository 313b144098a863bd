package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAQuickRunHasTheMainRowsAndEndsWithinFiveMinutes(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, want := range map[string][]string{
		"--quick":                       {"throughput/rate", "slice/sms", "park/wake"},
		"--quick --record replies.json": {"throughput/rate", "slice/sms", "park/wake", "control/no-daemon", "driver/replies"},
	} {
		o, err := parseFlags(strings.Fields(args))
		must(t, err)
		var names []string
		for _, c := range o.chosenChecks() {
			names = append(names, c.rows[0].name)
		}
		if !slices.Equal(names, want) {
			t.Errorf("%s runs the checks of %v, and not those of %v", args, names, want)
		}
		if most := o.limit + stopPatience; most >= 5*time.Minute {
			t.Errorf("with its cleaning up, %s may take %s", args, most)
		}
	}
}

func TestFlagsThatCannotBeMetAreRefusedAtOnce(t *testing.T) {
	for args, want := range map[string]string{
		"--quick --timeout 10m":        "--timeout: a --quick run ends within five minutes",
		"--record no/such/folder.json": "--record: ",
		"--record .":                   "--record: ",
	} {
		if _, err := parseFlags(strings.Fields(args)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v", args, err)
		}
	}
}
