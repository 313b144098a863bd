package sizing_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/weights/sizing"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

type object = map[string]any

// torchConfig is that of a model with 8 layers, each of which caches 2 KiB for a token.
var torchConfig = object{
	"architectures": []string{"LlamaForCausalLM"}, "model_type": "llama", "num_hidden_layers": 8, "hidden_size": 1024,
	"num_attention_heads": 8, "num_key_value_heads": 4, "vocab_size": 32000, "max_position_embeddings": 131072,
}

var torchTensors = append(layers("model.layers.%d.mlp.up_proj.weight", 8, 100*mib), tensor{"model.embed_tokens.weight", 200 * mib})

func torchFiles(config object, dtype string) map[string]sparse {
	text, _ := json.Marshal(config) // It holds only texts and numbers.
	return map[string]sparse{
		"config.json":                      whole(string(text)),
		"model-00001-of-00002.safetensors": safetensors(dtype, torchTensors[:4]...),
		"model-00002-of-00002.safetensors": safetensors(dtype, torchTensors[4:]...),
		"consolidated.safetensors":         safetensors(dtype, torchTensors...),
	}
}

func TestTorchWeightsAndCache(t *testing.T) {
	// The pool has four contexts of 8,192 tokens, and 256 to spare.
	const pool = 33024 * 1024
	for name, c := range map[string]struct {
		changes        object
		dtype, own     string
		gpus           int
		weights, cache slice.Bytes
	}{
		"by default":              {nil, "BF16", "", 1, 1000 * mib, 16 * pool},
		"32 bits served in 16":    {nil, "F32", "", 1, 500 * mib, 16 * pool},
		"16 bits served in 32":    {nil, "F16", "--dtype float32", 1, 2000 * mib, 32 * pool},
		"packed integers":         {nil, "I32", "--kv-cache-dtype fp8_e4m3", 1, 1000 * mib, 8 * pool},
		"scales in 32 bits":       {object{"quantization_config": object{}}, "F32", "", 1, 1000 * mib, 16 * pool},
		"quantised as it loads":   {nil, "BF16", "-q fp8", 1, 600 * mib, 16 * pool},
		"an own size of cache":    {nil, "BF16", "--kv-cache-memory-bytes 2G", 1, 1000 * mib, 2 * gib},
		"a long context, once":    {nil, "BF16", "--max-model-len 64K", 1, 1000 * mib, (65536 + 256) * 16 << 10},
		"two GPUs":                {nil, "BF16", "", 2, 500 * mib, 8 * pool},
		"more GPUs than KV heads": {nil, "BF16", "", 8, 125 * mib, 4 * pool},
		"a pipeline of three":     {nil, "BF16", "-pp 3", 3, 500 * mib, 6 * pool},
		"latent attention":        {object{"kv_lora_rank": 448, "qk_rope_head_dim": 64}, "BF16", "", 2, 500 * mib, 8 * pool},
		"a nested language model": {object{"text_config": object{"num_hidden_layers": 4, "head_dim": 64}}, "BF16", "", 1, 1000 * mib, 4 * pool},
		"recurrent layers": {object{
			"full_attention_interval": 4, "linear_num_value_heads": 8, "linear_value_head_dim": 128, "linear_key_head_dim": 120,
		}, "BF16", "--max-num-seqs 7", 1, 1000 * mib, 4*pool + 8*6*mib/2},
	} {
		need := mustEstimate(t, torchFiles(with(torchConfig, c.changes), c.dtype), sizing.Options{GPUs: c.gpus, Own: strings.Fields(c.own)})
		if need.Weights != c.weights || need.Cache != c.cache {
			t.Errorf("%s: %s; wanted are %s of weights and %s of cache", name, need, c.weights, c.cache)
		}
	}
}

func TestTorchTasksAndContexts(t *testing.T) {
	named := func(architecture, kind string, positions int) object {
		return object{"architectures": []string{architecture}, "model_type": kind, "max_position_embeddings": positions}
	}
	for name, c := range map[string]struct {
		changes object
		further map[string]string
		task    weights.Task
		context int
	}{
		"GPT-2":           {named("GPT2LMHeadModel", "gpt2", 1024), nil, "", 1024},
		"a cross-encoder": {named("XLMRobertaForSequenceClassification", "xlm-roberta", 514), nil, weights.Rerank, 512},
		"sentences": {named("BertModel", "bert", 512),
			map[string]string{"sentence_bert_config.json": `{"max_seq_length": 256}`}, weights.Embed, 256},
		"a decoder that pools": {nil, map[string]string{"modules.json": "[]"}, weights.Embed, 8192},
		"stretched by YaRN": {object{
			"max_position_embeddings": 1000, "rope_scaling": object{"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 1000},
		}, nil, "", 4000},
	} {
		files := torchFiles(with(torchConfig, c.changes), "BF16")
		for name, content := range c.further {
			files[name] = whole(content)
		}
		if need := mustEstimate(t, files, sizing.Options{}); need.Task != c.task || need.ContextLength != c.context {
			t.Errorf("%s: %+v", name, need)
		}
	}
}

func TestAConfigMayBeAsPythonAndEditorsWriteIt(t *testing.T) {
	files := torchFiles(nil, "BF16")
	files["config.json"] = whole("\ufeff" + `{"n_layer": 2, "n_embd": 64.0, "n_head": 2, "n_inner": null, "head_dim": "auto",
		"time_step_limit": [0.0, Infinity], "layer_types": 3}`)
	if need := mustEstimate(t, files, sizing.Options{}); need.Cache != 33024*2*2*64*2 {
		t.Errorf("the estimate is %s", need)
	}
}

// vLLM is told its memory by the fraction that the provider works out from the booking.
func TestTheFractionHoldsTheEstimate(t *testing.T) {
	for _, size := range []slice.Bytes{mib, 2 * gib, 3 * gib, 5 * gib, 6 * gib, 12 * gib} {
		files := torchFiles(torchConfig, "BF16")
		files["model-00001-of-00002.safetensors"] = safetensors("BF16", tensor{"weight", size})
		need := mustEstimate(t, files, sizing.Options{GPUs: 1})
		for card := 16 * gib; card <= 288*gib; card += gib {
			env := sliceenv.For(&model.Booking{Size: slice.Size{Memory: need.Total()}}, model.GPU{TotalMemory: card}, "")
			fraction, err := strconv.ParseFloat(env[function.EnvMemoryFraction], 64)
			if err != nil || slice.Bytes(fraction*float64(card)) < need.Weights+need.Cache+need.Compute {
				t.Fatalf("%s gets %v of a card of %s (%v)", need, fraction, card, err)
			}
		}
	}
}

func TestWhatTheEngineWouldRefuseIsRefused(t *testing.T) {
	for words, o := range map[string]sizing.Options{
		"one of 1, 2, 4, 8, or pass --pipeline-parallel-size 3": {GPUs: 3},
		"set faas-slice/gpu-count to 4":                         {GPUs: 1, Own: []string{"-tp", "4"}},
		"at most 131072 tokens, so sglang would refuse":         {Engine: engine.SGLang, ContextLength: 200000},
		"use the engine vllm":                                   {Engine: engine.LlamaCpp},
	} {
		if _, err := estimate(torchFiles(torchConfig, "BF16"), o); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("the error is %v, and lacks %q", err, words)
		}
	}
}

func TestBadSafetensorsAreRefused(t *testing.T) {
	const shard = "model-00002-of-00002.safetensors"
	good := safetensors("BF16", torchTensors...)
	for words, c := range map[string]struct {
		name string
		file sparse
	}{
		"at most 16 MiB":           {shard, whole("version https://git-lfs.github.com/spec/v1")},
		"it ends early":            {shard, sparse{good.header, 50}},
		"ends 1 bytes before":      {shard, sparse{good.header, good.size - 1}},
		"header is over 2 MiB":     {shard, withLength([]byte(`{"`+strings.Repeat("a", 3<<20)+`": {}}`), 0)},
		"is not an object":         {shard, withLength([]byte(`[1]`), 0)},
		"its JSON is wrong":        {shard, withLength([]byte(`{"a": {"data_offsets": [-1, 2]}}`), 2)},
		"ends before it begins":    {shard, withLength([]byte(`{"a": {"data_offsets": [2, 1]}}`), 2)},
		"its tensors overlap":      {shard, withLength([]byte(`{"a": {"data_offsets": [0, 2]}, "b": {"data_offsets": [0, 2]}}`), 2)},
		"it is over 4 MiB":         {"config.json", sparse{nil, 1 << 40}},
		"invalid character":        {"config.json", whole("<html>")},
		"does not give the layers": {"config.json", whole(`{"model_type": "resnet"}`)},
		"claims 1000000000 layers": {"config.json", whole(`{"n_layer": 1e9, "n_embd": 8}`)},
	} {
		files := torchFiles(torchConfig, "BF16")
		files[c.name] = c.file
		if _, err := estimate(files, sizing.Options{}); err == nil || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), c.name) {
			t.Errorf("the error is %v, and lacks %q or the file's name", err, words)
		}
	}
}

func FuzzSafetensors(f *testing.F) {
	config := torchFiles(with(torchConfig, object{"layer_types": []string{"mamba"}, "text_config": object{"state_size": 4}}), "F32")["config.json"]
	file := safetensors("F32", torchTensors[7:]...)
	f.Add(string(config.header), file.header[8:], uint32(file.size), "--dtype float -pp 2", uint8(2))
	f.Fuzz(func(t *testing.T, config string, header []byte, size uint32, own string, gpus uint8) {
		files := map[string]sparse{"config.json": whole(config), "model.safetensors": withLength(header, int64(size))}
		for _, e := range engine.For(weights.Safetensors) {
			checkSanity(t, files, sizing.Options{Engine: e, GPUs: int(gpus % 9), Own: strings.Fields(own)})
		}
	})
}
