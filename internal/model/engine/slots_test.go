package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/engine"
)

func TestAnEnginesOwnSettingsTellItsSlots(t *testing.T) {
	for _, c := range []struct {
		engine *engine.Engine
		own    string
		want   engine.Slots
	}{
		{engine.LlamaCpp, "", engine.Slots{Most: 4, Exact: true}},
		{engine.LlamaCpp, "-np 12", engine.Slots{Most: 12, Exact: true}},
		{engine.VLLM, "", engine.Slots{Most: engine.BatchedCalls}},
		{engine.VLLM, "--max-num-seqs 256", engine.Slots{Most: 256}},
		{engine.SGLang, "", engine.Slots{Most: engine.BatchedCalls}},
	} {
		own := strings.Fields(c.own)
		s := c.engine.Settings(engine.Launch{Model: "/model", Own: own})
		if got := (engine.Server{Engine: c.engine, Words: slices.Concat(s.Command, s.Args, own)}).Slots(); got != c.want {
			t.Errorf("%s with %q has the slots %+v", c.engine.Name, c.own, got)
		}
	}
}

// FuzzSlots checks that any words give a usable number or none, and that the last --parallel wins over all before it.
func FuzzSlots(f *testing.F) {
	f.Add("llama-server -m a -np 2")
	f.Add("vllm serve --max-num-seqs 9G -dp 1G")
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Fields(line)
		if slots := (engine.Server{Words: words}).Slots(); slots.Most < 0 || slots.Most > 1<<16 {
			t.Errorf("%q gives %+v", words, slots)
		}
		words = slices.Concat([]string{"llama-server", "-m", "a"}, words, []string{"--parallel", "7"})
		if slots := (engine.Server{Words: words}).Slots(); slots.Most != 7 {
			t.Errorf("%q gives %+v", words, slots)
		}
	})
}
