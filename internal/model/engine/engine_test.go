package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

var engines = []*engine.Engine{engine.LlamaCpp, engine.VLLM, engine.SGLang}

func TestParse(t *testing.T) {
	for text, want := range map[string]*engine.Engine{
		"llama.cpp": engine.LlamaCpp, " Llama-CPP\n": engine.LlamaCpp, "llama_cpp": engine.LlamaCpp,
		"llama-server": engine.LlamaCpp, "vLLM": engine.VLLM, "SGLang": engine.SGLang,
	} {
		if got, err := engine.Parse(text); got != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "ollama", "..."} {
		if _, err := engine.Parse(text); err == nil || !strings.Contains(err.Error(), "llama.cpp, vllm, sglang") {
			t.Errorf("%q gives the error %v", text, err)
		}
	}
}

func TestFor(t *testing.T) {
	for format, want := range map[weights.Format][]*engine.Engine{
		weights.GGUF: {engine.LlamaCpp}, weights.Safetensors: {engine.VLLM, engine.SGLang}, "": {},
	} {
		if got := engine.For(format); !slices.Equal(got, want) {
			t.Errorf("%q has %v", format, got)
		}
	}
}

func TestArguments(t *testing.T) {
	type launch = engine.Launch
	own := strings.Fields
	for _, c := range []struct {
		name   string
		engine *engine.Engine
		launch launch
		// has and lacks are runs of words, between bars.
		has, lacks string
	}{
		{"a real GPU is named", engine.LlamaCpp, launch{GPUs: 1, ContextLength: 4096},
			"--model /m|--ctx-size 4096|--device CUDA0|--n-gpu-layers all|--fit off|--host 0.0.0.0|--port $(port)", "--tensor-split"},
		{"several GPUs", engine.LlamaCpp, launch{GPUs: 3}, "--device CUDA0,CUDA1,CUDA2|--tensor-split 1,1,1", ""},
		{"a simulated GPU", engine.LlamaCpp, launch{GPUs: 1, Simulated: true, OnHost: true}, "--device none|--host 127.0.0.1", ""},
		{"an unknown context is capped", engine.LlamaCpp, launch{}, "--ctx-size 8192", "--n-gpu-layers"},
		{"own slots get a context each", engine.LlamaCpp, launch{ContextLength: 1000, Own: own("-np 3")}, "--ctx-size 3000", ""},
		{"unless they share it", engine.LlamaCpp, launch{ContextLength: 1000, Own: own("-np 3 -kvu")}, "--ctx-size 1000", ""},
		{"embeddings", engine.LlamaCpp, launch{Task: weights.Embed, ContextLength: 2048},
			"--embedding|--batch-size 2048|--ubatch-size 2048", "--reranking"},
		{"an own batch sets both", engine.LlamaCpp, launch{Task: weights.Rerank, ContextLength: 512, Own: own("-ub 4096")},
			"--reranking|--batch-size 4096", "--ubatch-size"},
		{"other spellings win", engine.LlamaCpp, launch{GPUs: 1, Own: own("-ngl -1 --ctx_size 9 -a x -hf a/b")},
			"--device", "--n-gpu-layers|--ctx-size|--alias|--model"},
		{"a wrapper's flags are not the server's", engine.LlamaCpp, launch{Own: own("taskset -c 0 /opt/llama-server")}, "--ctx-size", ""},
		{"nor are a shell's", engine.LlamaCpp, launch{Own: []string{"sh", "-c", `exec x "$@"`, "x"}}, "--ctx-size", ""},
		{"a refused projector", engine.LlamaCpp, launch{Projector: "/p", Own: own("--no-mmproj")}, "", "--mmproj"},

		{"a slice", engine.VLLM, launch{GPUs: 1, ContextLength: 4096},
			"serve /m --served-model-name|--max-model-len 4096|--gpu-memory-utilization $(FAAS_SLICE_GPU_MEM_FRACTION)|--enforce-eager",
			"--tensor-parallel-size|--enable-sleep-mode"},
		{"several GPUs", engine.VLLM, launch{GPUs: 4}, "--tensor-parallel-size 4|--max-model-len auto", "--enforce-eager"},
		{"an own pipeline", engine.VLLM, launch{GPUs: 4, Own: own("-pp=2")}, "--tensor-parallel-size 2", ""},
		{"the CPU", engine.VLLM, launch{Parks: true}, "", "--gpu-memory-utilization|--enable-sleep-mode"},
		{"other spellings win", engine.VLLM, launch{GPUs: 1, Own: own("--max_model_len=8k --gpu-mem 0.5 --no-enforce-eager")},
			"--max-num-seqs", "--max-model-len|--gpu-memory-utilization|--enforce-eager"},
		{"an own command that ends in serve", engine.VLLM, launch{HasCommand: true, Own: own("uv run vllm serve")}, "/m", "--model"},
		{"an own command with flags", engine.VLLM, launch{HasCommand: true, Own: own("vllm serve --dtype half")}, "--model /m", ""},
		{"an own command with a model", engine.VLLM, launch{HasCommand: true, Own: own("vllm serve a/b")}, "", "/m|--model"},

		{"a slice", engine.SGLang, launch{GPUs: 1, ContextLength: 4096},
			"--model-path /m|--context-length 4096|--max-total-tokens 16384|--enable-metrics", "$(FAAS_SLICE_GPU_MEM_FRACTION)"},
		{"an unknown context", engine.SGLang, launch{GPUs: 1}, "--mem-fraction-static $(FAAS_SLICE_GPU_MEM_FRACTION)", "--max-total-tokens"},
		{"several GPUs", engine.SGLang, launch{GPUs: 2}, "--tensor-parallel-size 2|--disable-custom-all-reduce", ""},
		{"abbreviations win", engine.SGLang, launch{GPUs: 2, Own: own("--tp 2 --mem-frac 0.7")},
			"", "--tensor-parallel-size|--mem-fraction-static"},
	} {
		t.Run(c.engine.Name+"/"+c.name, func(t *testing.T) {
			c.launch.Model, c.launch.ServedName = "/m", "name"
			s := c.engine.Settings(c.launch)
			line := " " + strings.Join(slices.Concat(s.Command, s.Args), " ") + " "
			for runs, wanted := range map[string]bool{c.has: true, c.lacks: false} {
				for run := range strings.SplitSeq(runs, "|") {
					if run != "" && strings.Contains(line, " "+run+" ") != wanted {
						t.Errorf("%q is wanted: %t, in%s", run, wanted, line)
					}
				}
			}
		})
	}
}

func TestVLLMTakesAModelAtTheStartOfOwnArguments(t *testing.T) {
	s := engine.VLLM.Settings(engine.Launch{ServedName: "name", GPUs: 1, Parks: true, Own: []string{"org/repo", "--dtype", "half"}})
	if s.Args[len(s.Args)-1] != "--model" {
		t.Errorf("org/repo would follow %q", s.Args)
	}
}

func TestOnlyVLLMOnAGPUParksItself(t *testing.T) {
	for _, e := range engines {
		for _, l := range []engine.Launch{
			{GPUs: 1, Parks: true}, {GPUs: 1}, {Parks: true}, {GPUs: 1, Parks: true, Own: []string{"--no-enable-sleep-mode"}},
		} {
			s, want := e.Settings(l), e == engine.VLLM && l.GPUs > 0 && l.Parks && l.Own == nil
			if (s.ParkPath != "") != want || (s.WakePath != "") != want || (s.Env["VLLM_SERVER_DEV_MODE"] != "") != want {
				t.Errorf("%s with %+v has %+v", e.Name, l, s)
			}
		}
	}
}

func TestDangerousRoutesAreNotAllowed(t *testing.T) {
	for _, s := range []engine.Settings{
		engine.VLLM.Settings(engine.Launch{GPUs: 1, Parks: true}), engine.SGLang.Settings(engine.Launch{}),
	} {
		allows := func(path string) bool {
			return slices.ContainsFunc(s.AllowedPaths, func(allowed string) bool {
				below, isTree := strings.CutSuffix(allowed, "*")
				return path == allowed || isTree && strings.HasPrefix(path, below)
			})
		}
		for _, path := range slices.Concat(s.PassivePaths, []string{"/v1/chat/completions", "/v1/embeddings", "/v1/models"}) {
			if !allows(path) {
				t.Errorf("%s does not allow %s", s.Image, path)
			}
		}
		for _, path := range []string{
			"/collective_rpc", "/v1/load_lora_adapter", "/update_weights", "/update_weights_from_tensor", "/server_info",
			"/load_lora_adapter", "/start_profile", "/pause", "/abort_request", "/scale_elastic_ep",
		} {
			if allows(path) {
				t.Errorf("%s allows %s", s.Image, path)
			}
		}
	}
}

func TestCount(t *testing.T) {
	for text, want := range map[string]int{"8192": 8192, "8k": 8000, "8K": 8192, "25.6k": 25600, "-1": -1, "2G": 2 << 30} {
		if got, ok := engine.VLLM.Flags([]string{"--max-model-len", text}).Count("--max-model-len"); !ok || got != want {
			t.Errorf("%q gives %d, %t", text, got, ok)
		}
	}
	for _, text := range []string{"", "auto", "$(N)", "NaN", "1e300", "k", "8kk"} {
		if got, ok := engine.VLLM.Flags([]string{"--max-model-len", text}).Count("--max-model-len"); ok {
			t.Errorf("%q gives %d", text, got)
		}
	}
}

// FuzzOwnWords checks that an engine adds no flag that the user has, and none at all to words that hold all of its own.
func FuzzOwnWords(f *testing.F) {
	f.Add("-c 4096 -np 2", uint8(1))
	f.Add("--tp=2 --max_model_len 8k --no-enforce-eager -pp 0", uint8(2))
	f.Fuzz(func(t *testing.T, text string, gpus uint8) {
		for _, e := range engines {
			l := engine.Launch{ServedName: "name", ContextLength: 100, GPUs: int(gpus % 9), Parks: true}
			l.Own = append([]string{"--seed", "1"}, strings.Fields(text)...)
			added := e.Settings(l).Args
			for _, word := range added {
				if strings.HasPrefix(word, "--") && slices.Contains(l.Own, word) {
					t.Errorf("%s repeats %s of %q", e.Name, word, l.Own)
				}
			}
			l.Own = append(l.Own, added...)
			if again := e.Settings(l).Args; len(again) > 0 {
				t.Errorf("%s adds %q to %q", e.Name, again, l.Own)
			}
		}
	})
}
