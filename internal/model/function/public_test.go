package function_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// fillTexts sets every string in a value, so that a field which is added later is covered too.
func fillTexts(value reflect.Value, text string) {
	switch value.Kind() {
	case reflect.String:
		value.SetString(text)
	case reflect.Struct:
		for i := range value.NumField() {
			if value.Field(i).CanSet() {
				fillTexts(value.Field(i), text)
			}
		}
	}
}

func TestPublicStatusShowsNoTextThatIsNotMarkedAsPublic(t *testing.T) {
	const private = "/home/owner/weights"
	for state, kind := range map[function.State]string{
		function.Ready: "none of its replicas", function.Starting: "still starting", function.Waiting: "no room",
		function.Failing: "its process exits", function.Stopped: "stopped", function.ScaledToZero: "none of its replicas",
		function.Invalid: "cannot be used",
	} {
		var status function.Status
		fillTexts(reflect.ValueOf(&status).Elem(), private)
		status.State, status.KindOfFailure = state, "its process exits"
		got := status.Public(function.Ref{Name: "f", Namespace: "team"})
		if strings.Contains(got, private) || !strings.Contains(got, kind) || !strings.Contains(got, "faas-cli describe f -n team") {
			t.Errorf("%s reads %q", state, got)
		}
	}
}
