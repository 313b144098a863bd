package sizing_test

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/weights/sizing"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// test/models holds the estimate against llama-server. These tests are for what a build for the CPU cannot show.

const mib, gib = slice.MiB, slice.GiB

// llamaKeys are those of a model with 8 layers, each of which caches 1 KiB for a token.
var llamaKeys = map[string]any{
	"general.architecture": "llama", "llama.block_count": 8, "llama.embedding_length": 1024, "llama.context_length": 131072,
	"llama.feed_forward_length": 4096, "llama.attention.head_count": 8, "llama.attention.head_count_kv": 2,
	"tokenizer.ggml.tokens": []string{"a", "b"},
}

var llamaTensors = append(layers("blk.%d.ffn_up_exps.weight", 8, 100*mib), tensor{"token_embd.weight", 10 * mib})

func llamaFile(changes map[string]any, further ...tensor) map[string]sparse {
	return map[string]sparse{"m.gguf": gguf(with(llamaKeys, changes), slices.Concat(llamaTensors, further)...)}
}

func TestLlamaWeightsAndCache(t *testing.T) {
	for name, c := range map[string]struct {
		keys           map[string]any
		gpus           int
		own            string
		weights, cache slice.Bytes
	}{
		"by default":                 {nil, 1, "", 810 * mib, 64 * mib},
		"a short trained length":     {map[string]any{"llama.context_length": 1024}, 1, "", 810 * mib, 8 * mib},
		"KV heads for each layer":    {map[string]any{"llama.attention.head_count_kv": []int{2, 0, 0, 0, 4, 0, 0, 0}}, 1, "", 810 * mib, 24 * mib},
		"layers that share a cache":  {map[string]any{"llama.attention.shared_kv_layers": 2}, 1, "", 810 * mib, 48 * mib},
		"a window of unknown layers": {map[string]any{"llama.attention.sliding_window": 128}, 1, "", 810 * mib, 64 * mib},
		"the first of two GPUs":      {nil, 2, "", 510 * mib, 40 * mib},
		"the last, with a tied copy": {nil, 2, "-ts 1,8", 710 * mib, 56 * mib},
		"one of two GPUs unused":     {nil, 2, "-sm none", 810 * mib, 64 * mib},
		"two layers and the output":  {nil, 1, "-ngl 3", 210 * mib, 16 * mib},
		"some experts on the host":   {nil, 1, "--n-cpu-moe 6", 210 * mib, 64 * mib},
		"the cache on the host":      {nil, 1, "-nkvo", 810 * mib, 0},
		"a window of the named layers": {map[string]any{
			"llama.attention.sliding_window": 128, "llama.attention.sliding_window_pattern": []int{1, 1, 1, 0, 1, 1, 1, 0},
		}, 1, "", 810 * mib, 22 * mib},
	} {
		need := mustEstimate(t, llamaFile(c.keys), sizing.Options{GPUs: c.gpus, Own: strings.Fields(c.own)})
		if need.Weights != c.weights || need.Cache != c.cache || need.GPUs != c.gpus {
			t.Errorf("%s: %s; wanted are %s of weights and %s of cache", name, need, c.weights, c.cache)
		}
	}
}

func TestCUDAsScratchCoversAttentionWithoutAKernel(t *testing.T) {
	usual := mustEstimate(t, llamaFile(nil), sizing.Options{})
	// These are the scores of 512 tokens for 8,192 others in 8 heads, in 32 bits.
	const scores = 128 * mib
	odd := mustEstimate(t, llamaFile(map[string]any{"llama.attention.key_length": 48}), sizing.Options{})
	mixed := mustEstimate(t, llamaFile(nil), sizing.Options{Own: []string{"-ctk", "q8_0"}})
	if odd.Runtime != usual.Runtime+scores || mixed.Runtime != usual.Runtime+scores {
		t.Errorf("CUDA gets %s as a rule, %s for odd heads, and %s for mixed types", usual.Runtime, odd.Runtime, mixed.Runtime)
	}
}

func TestLlamaTasks(t *testing.T) {
	bert := map[string]any{"general.architecture": "bert", "bert.block_count": 8, "bert.embedding_length": 384, "bert.context_length": 512}
	for name, c := range map[string]struct {
		files   map[string]sparse
		task    weights.Task
		context int
	}{
		"chat":                  {llamaFile(nil), "", 8192},
		"a decoder that pools":  {llamaFile(map[string]any{"llama.pooling_type": 3}), weights.Embed, 2048},
		"a decoder that ranks":  {llamaFile(map[string]any{"llama.pooling_type": 4}), weights.Rerank, 2048},
		"an encoder":            {llamaFile(bert), weights.Embed, 512},
		"one with a classifier": {llamaFile(bert, tensor{"cls.output.weight", mib}), weights.Rerank, 512},
	} {
		if need := mustEstimate(t, c.files, sizing.Options{}); need.Task != c.task || need.ContextLength != c.context {
			t.Errorf("%s: %+v", name, need)
		}
	}
}

func TestSplitFilesAndAProjectorAreReadOnceAndOnlyInPart(t *testing.T) {
	r := &repo{files: map[string]sparse{
		"m-00001-of-00002.gguf": gguf(with(llamaKeys, map[string]any{"split.count": 2}), llamaTensors[:3]...),
		"m-00002-of-00002.gguf": gguf(map[string]any{"split.no": 1}, llamaTensors[3:]...),
		"projector":             gguf(map[string]any{"general.architecture": "clip"}, tensor{"v.blk.0.ffn_up.weight", 50 * mib}),
	}}
	model, err := sizing.Read(r, r.manifest())
	if err != nil {
		t.Fatal(err)
	}
	for own, want := range map[string]slice.Bytes{"--metrics": 860 * mib, "--no-mmproj-offload": 810 * mib} {
		if need, err := model.Need(sizing.Options{Own: []string{own}}); err != nil || need.Weights != want {
			t.Errorf("with %s: %s, %v", own, need, err)
		}
	}
	if r.opened.Load() != 3 || r.read.Load() > int64(mib) {
		t.Errorf("%d bytes were read, of %d files", r.read.Load(), r.opened.Load())
	}
}

func TestBadGGUFIsRefused(t *testing.T) {
	good := llamaFile(nil)["m.gguf"]
	// patched replaces 8 bytes, in a file that is said to be huge.
	patched := func(at int, value uint64) map[string]sparse {
		header := slices.Clone(good.header)
		binary.LittleEndian.PutUint64(header[at:], value)
		return map[string]sparse{"m.gguf": {header, 1 << 50}}
	}
	after := func(text string) int { return bytes.Index(good.header, []byte(text)) + len(text) }
	for words, files := range map[string]map[string]sparse{
		`begins with "<!DO"`:           {"m.gguf": whole("<!DOCTYPE html>")},
		"it ends early":                {"m.gguf": {good.header, 100}},
		"ends 1 bytes before":          {"m.gguf": {good.header, good.size - 1}},
		"its version is 1":             patched(4, 1),
		"tensors, and at most 32768":   patched(8, 1<<60),
		"keys, and at most 4096":       patched(16, 1<<60),
		"bytes in a name":              patched(24, 1<<40),
		"its header is over 128 MiB":   patched(after("general.architecture")+4, 1<<40),
		"items in a list":              patched(after("tokenizer.ggml.tokens")+8, 1<<62),
		"unknown type 77":              patched(after("general.architecture"), 77),
		"dimensions of a tensor":       patched(after("token_embd.weight"), 1<<31),
		"claims 4000000000 layers":     llamaFile(map[string]any{"llama.block_count": 4000000000}),
		"over a PiB":                   llamaFile(map[string]any{"llama.attention.head_count_kv": 4000000000}),
		"is a projector":               llamaFile(map[string]any{"general.architecture": "clip"}),
		"is an adapter":                llamaFile(map[string]any{"general.type": "adapter"}),
		"does not give the layers":     llamaFile(map[string]any{"general.architecture": "flux"}),
		"3 parts, of which 1 are":      llamaFile(map[string]any{"split.count": 3}),
		"not the first of the model's": llamaFile(map[string]any{"split.no": 1}),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := estimate(files, sizing.Options{})
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("the error is %v, and lacks %q", err, words)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(mib) {
			t.Errorf("%s: %d bytes were allocated", words, allocated)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for words, o := range map[string]sizing.Options{
		"use the engine llama.cpp": {Engine: engine.VLLM}, "the model has only 8": {GPUs: 9},
		"not a context length": {ContextLength: -1}, "not a number of GPUs": {GPUs: -1},
	} {
		if _, err := estimate(llamaFile(nil), o); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("the error is %v, and lacks %q", err, words)
		}
	}
}

// checkSanity holds for any files and words: an estimate has no part below zero, and one more token never needs less.
func checkSanity(t *testing.T, files map[string]sparse, o sizing.Options) {
	t.Helper()
	r := &repo{files: files}
	model, err := sizing.Read(r, r.manifest())
	if err != nil {
		return
	}
	var shorter weights.Need
	for _, o.ContextLength = range []int{256, 257} {
		need, err := model.Need(o)
		if err != nil {
			return
		}
		if min(need.Weights, need.Cache, need.Compute) < 0 || need.Runtime <= 0 || need.ContextLength < 1 {
			t.Fatalf("the estimate is %+v", need)
		}
		// Each part is rounded up by itself, and another of the GPUs may have become the fullest.
		if need.Total()+4*mib < shorter.Total() {
			t.Fatalf("a longer context needs %s, and a shorter one %s", need, shorter)
		}
		shorter = need
	}
}

func FuzzGGUF(f *testing.F) {
	for _, changes := range []map[string]any{nil, {"llama.attention.head_count_kv": []int{2, 0}, "llama.ssm.inner_size": 8}} {
		file := llamaFile(changes, tensor{"blk.1.ssm_a", mib})["m.gguf"]
		f.Add(file.header, uint32(file.size), "-c 0 -np 2 -ngl 5 -ts 1,2", uint8(2))
	}
	f.Fuzz(func(t *testing.T, header []byte, size uint32, own string, gpus uint8) {
		// The zeros after a header would be read as up to 128 MiB of empty texts, which is slow.
		header = append(slices.Clone(header), bytes.Repeat([]byte{0xff}, 16)...)
		file := sparse{header, int64(size)}
		checkSanity(t, map[string]sparse{"m.gguf": file, "projector": file}, sizing.Options{GPUs: int(gpus % 9), Own: strings.Fields(own)})
	})
}
