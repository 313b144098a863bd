package engine

import (
	"fmt"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

const (
	sglangCUDAImage = "docker.io/lmsysorg/sglang:v0.5.15.post1-cu129"
	sglangCPUImage  = "docker.io/lmsysorg/sglang:v0.5.15.post1-xeon"
)

const (
	// SGLangPrefillTokens is the most tokens of prompts that SGLang is told to read in one step.
	SGLangPrefillTokens = 2048
	// SGLangWholeGPUFraction is the part of each of several cards that is for the weights and the KV cache. Unlike
	// vLLM's fraction, it leaves out the working memory.
	SGLangWholeGPUFraction = 0.85
)

// SGLang is SGLang's server. It is never parked by a path: /release_memory_occupation needs a body, and a repeated
// /resume_memory_occupation raises an error in its scheduler.
var SGLang = &Engine{
	Name: "sglang", Format: weights.Safetensors, Program: "sglang",
	aliases: []string{"sgl"},
	spellings: [][]string{
		{"--model-path", "--model"}, {"--served-model-name"}, {"--host"}, {"--port"}, {"--is-embedding"}, {"--device"},
		{"--context-length"}, {"--max-running-requests"}, {"--chunked-prefill-size"}, {"--enable-metrics"},
		{"--mem-fraction-static"}, {"--max-total-tokens"}, {"--dtype"}, {"--kv-cache-dtype"},
		{"--quantization"}, {"--cpu-offload-gb"},
		{"--tensor-parallel-size", "--tp-size"}, {"--pipeline-parallel-size", "--pp-size"},
		{"--data-parallel-size", "--dp-size"}, {"--enable-dp-attention"}, {"--max-mamba-cache-size"},
		{"--disable-custom-all-reduce"}, {"--disable-prefill-cuda-graph", "--cuda-graph-backend-prefill"},
	},
	abbreviates: true,
	settings:    sglangSettings,
	imageName:   "lmsysorg/sglang",
	modules:     []string{"sglang.launch_server"},
	slots:       sglangSlots,
}

func sglangSettings(l Launch, line *commandLine) Settings {
	line.set("--model-path", l.Model)
	line.set("--served-model-name", l.ServedName)
	line.setCount("--context-length", l.ContextLength)
	line.setCount("--max-running-requests", BatchedCalls)
	line.enable("--enable-metrics")
	if l.Task != "" {
		line.enable("--is-embedding")
	} else {
		line.setCount("--chunked-prefill-size", SGLangPrefillTokens)
	}

	s := Settings{
		Image: sglangCUDAImage, Port: 30000, Command: []string{"sglang", "serve"},
		// Each probe of /health would otherwise generate a token, which takes over a second.
		Env: map[string]string{"SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION": "false"},
		// With no flag at all, any caller could replace the weights, load a pickle, or have files written.
		AllowedPaths: inferencePaths("/generate", "/encode", "/model_info", "/get_model_info",
			"/v1/classify", "/v1/tokenize", "/v1/detokenize"),
		StartTimeout: 20 * time.Minute, Notes: simulatedNotes("SGLang", l),
	}
	switch {
	case l.GPUs == 0:
		s.Image = sglangCPUImage
		s.Env["SGLANG_USE_CPU_ENGINE"] = "1"
		s.Notes = append(s.Notes, "on the CPU, SGLang needs an Intel Xeon with AMX; elsewhere use the engine vllm or llama.cpp")
		line.set("--device", "cpu")
		line.setCount("--max-total-tokens", PoolTokens(l.ContextLength))
	case l.GPUs > 1 && !l.Capped:
		line.set("--mem-fraction-static", fmt.Sprint(SGLangWholeGPUFraction))
	case l.ContextLength > 0 || line.own.Has("--max-total-tokens"):
		// SGLang's fraction is of the memory that is free as it starts, which depends on the neighbours. So the pools
		// of KV cache and of recurrent states are given their sizes, and the fraction is only kept out of its way.
		line.setCount("--max-total-tokens", PoolTokens(l.ContextLength))
		line.setCount("--max-mamba-cache-size", line.own.Positive("--max-running-requests", BatchedCalls))
		line.set("--mem-fraction-static", "0.95")
		line.enable("--disable-prefill-cuda-graph")
	default:
		// No more than the whole card can be free, so this stays within the slice, but may leave some of it unused.
		line.set("--mem-fraction-static", memoryFraction)
		line.enable("--disable-prefill-cuda-graph")
	}
	if l.GPUs > 1 {
		line.setCount("--tensor-parallel-size", TensorParallel(line.own, l.GPUs))
		// That kernel's check reads CUDA_VISIBLE_DEVICES as numbers, and a replica has UUIDs there. NCCL does its work.
		line.enable("--disable-custom-all-reduce")
	}
	return s
}
