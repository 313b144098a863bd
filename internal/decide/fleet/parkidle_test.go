package fleet_test

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model"
)

const eightModels = "a b c d e f g h"

func TestRoomIsFreedAheadWhereParkedModelsAreCalledOften(t *testing.T) {
	w := newWorld(6)
	w.deployModels(t, true, 2, eightModels)
	if awake := w.allAwake(eightModels); len(awake) != 3 {
		t.Fatalf("before any call, %q are awake", awake)
	}
	for name := range strings.FieldsSeq(eightModels) {
		w.serve(t, name)
	}
	if w.run(t, 10); len(w.allAwake(eightModels)) != 2 {
		t.Errorf("%q are awake", w.allAwake(eightModels))
	}
}

func TestModelThatIsStillCalledIsNotParkedForThoseThatWere(t *testing.T) {
	w := newWorld(2)
	w.deployModels(t, true, 2, eightModels)
	for name := range strings.FieldsSeq(eightModels) {
		w.serve(t, name)
		w.popularity[name] = model.Popularity{Long: 10}
	}
	w.popularity["h"] = model.Popularity{}
	w.run(t, 40)
	w.serve(t, "h")
	for range 5 {
		if w.run(t, 60); w.serve(t, "h") > 1 {
			t.Fatal("its call waited")
		}
	}
}
