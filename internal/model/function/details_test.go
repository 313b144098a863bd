package function_test

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestStoredMessageShowsTheTimeSoFar(t *testing.T) {
	began := time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)
	d := function.Details{Counts: function.ReplicaCounts{Wanted: 2, Starting: 2}, StartingSince: began, StartProgress: "pulling"}
	for got, want := range map[string]string{
		d.MessageAt(began.Add(133500 * time.Millisecond)): "0 of 2 replicas ready; 2 starting for 2m13s: pulling",
		d.MessageAt(began.Add(-time.Minute)):              "0 of 2 replicas ready; 2 starting for 0s: pulling",
		d.Message():                                       "0 of 2 replicas ready; 2 starting since 2026-01-02T15:04:05Z: pulling",
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestMessage(t *testing.T) {
	lost := function.LostModelName{Model: "m", To: "old.ns"}
	const lostWords = `; calls for the model "m" go to old.ns, which is older; give one of the two another faas-slice/openai-model`
	for want, d := range map[string]function.Details{
		"":                           {},
		"as it is":                   {Text: "as it is", AtZero: true, LostModelName: lost},
		"a typo" + lostWords:         {WhyInvalid: "a\ntypo", LostModelName: lost},
		"scaled to 0 replicas":       {AtZero: true},
		"scaled to 0 replicas: idle": {AtZero: true, WhyScaled: "idle"},
		"4 of 9 replicas ready, 1 of them an older version, 1 parked, 2 being parked, 1 waking; 1 on a node that is not ready; " +
			"f-0 is failing: it crashed; restart 2 of f-1 came because it hung; f-7 and 2 more are waiting: no room; " +
			"scaled to 9: busy; on simulated GPUs; one; two": {
			Counts:          function.ReplicaCounts{Wanted: 9, Ready: 4, Older: 1, Parked: 1, BeingParked: 2, Waking: 1, Lost: 1},
			FailingReplicas: function.ReplicaNames{First: "f-0", Count: 1}, WhyFailing: "it crashed",
			LastRestart:     function.Restart{Replica: "f-1", Number: 2, Cause: "it hung"},
			WaitingReplicas: function.ReplicaNames{First: "f-7", Count: 3}, WhyWaiting: "no room",
			WhyScaled: "busy", GPU: function.GPUNotes{Simulated: true}, Notes: function.JoinNotes([]string{"one", "two"}),
		},
	} {
		if got := d.Message(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// fill sets every field below v, so that a field which is added later is tested too.
func fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Now()))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	case v.Kind() == reflect.String:
		v.SetString("text")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(3)
	}
}

func TestDetailsSurviveJSON(t *testing.T) {
	var full, back function.Details
	fill(reflect.ValueOf(&full).Elem())
	full.WhyFailing = "it printed \xff\xfe"
	full = full.Normalized()
	data, err := json.Marshal(full)
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &back); err != nil || back != full {
		t.Errorf("%s became %+v, %v", data, back, err)
	}

	data, err = json.Marshal(function.Details{Counts: function.ReplicaCounts{Wanted: 1, Ready: 1}}.Normalized())
	if err != nil || string(data) != `{"counts":{"wanted":1,"ready":1}}` {
		t.Errorf("%s, %v", data, err)
	}
}
