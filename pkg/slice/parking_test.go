package slice_test

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestParkingPaths(t *testing.T) {
	for _, test := range []struct{ park, wake, want string }{
		{"/sleep?level=1", "/wake_up", "/sleep?level=1 /wake_up"},
		{" sleep ", "wake_up\n", "/sleep /wake_up"},
		{"/sleep?level=2", "/wake-and-reload", "/sleep?level=2 /wake-and-reload"},
		{"/sleep?level=2", "/wake_up", "discards the weights"},
		{"/llm/sleep/?mode=wait&level=2", "llm/wake_up?tags=weights", "use level=1"},
		{"/sleep", "", "needs " + slice.KeyWakePath},
		{"", "/wake_up", "needs " + slice.KeyParkPath},
		{"http://sleeper/sleep", "/wake_up", "is not a path"},
		{"/sleep", "/", "is not a path"},
	} {
		var got string
		ask, err := slice.Parse(map[string]string{
			slice.KeyMemory: "2Gi", slice.KeyParkAfter: "5m", slice.KeyParkPath: test.park, slice.KeyWakePath: test.wake,
		})
		if err != nil {
			got = err.Error()
		} else {
			got = ask.ParkPath + " " + ask.WakePath
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%q and %q gave %q", test.park, test.wake, got)
		}
	}
}
