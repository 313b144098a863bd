package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

const (
	llamaCUDAImage = "ghcr.io/ggml-org/llama.cpp:server-cuda-b9246"
	llamaCPUImage  = "ghcr.io/ggml-org/llama.cpp:server-b9246"
	// llamaDefaultSlots is how many calls the server works on at once without --parallel.
	llamaDefaultSlots = 4
)

// LlamaCpp is llama.cpp's llama-server.
var LlamaCpp = &Engine{
	Name: "llama.cpp", Format: weights.GGUF, Program: "llama-server",
	aliases: []string{"llama", "llamaserver"},
	spellings: [][]string{
		{"--model", "-m", "--model-url", "-mu", "--hf-repo", "-hf", "-hfr", "--docker-repo", "-dr"},
		{"--mmproj", "-mm", "--mmproj-url", "-mmu"}, {"--no-mmproj"}, {"--no-mmproj-offload"},
		{"--alias", "-a"}, {"--host"}, {"--port"}, {"--metrics"}, {"--fit", "-fit"},
		{"--embedding", "--embeddings"}, {"--reranking", "--rerank"}, {"--pooling"},
		{"--ctx-size", "-c"}, {"--batch-size", "-b"}, {"--ubatch-size", "-ub"}, {"--parallel", "-np"},
		{"--kv-unified", "-kvu"}, {"--no-kv-offload", "-nkvo"}, {"--swa-full"}, {"--flash-attn", "-fa"},
		{"--cache-type-k", "-ctk"}, {"--cache-type-v", "-ctv"},
		{"--device", "-dev"}, {"--n-gpu-layers", "--gpu-layers", "-ngl"},
		{"--split-mode", "-sm"}, {"--tensor-split", "-ts"}, {"--cpu-moe", "-cmoe"}, {"--n-cpu-moe", "-ncmoe"},
		{"--lora", "--lora-scaled"},
		{"--model-draft", "--spec-draft-model", "-md", "--hf-repo-draft", "--spec-draft-hf", "-hfd", "-hfrd"},
	},
	settings:  llamaSettings,
	imageName: "ggml-org/llama.cpp:server",
	slots:     llamaServerSlots,
}

// LlamaSlots gives the number of calls that llama-server serves at once, and the number of equal parts into which it cuts
// its context for them. Left to itself it has four slots, which share one context.
func LlamaSlots(own Flags) (slots, parts int) {
	slots = own.Positive("--parallel", 0)
	switch {
	case slots == 0:
		return llamaDefaultSlots, 1
	case own.Has("--kv-unified"):
		return slots, 1
	default:
		return slots, slots
	}
}

func llamaSettings(l Launch, line *commandLine) Settings {
	line.set("--model", l.Model)
	if !line.own.Has("--no-mmproj") {
		line.set("--mmproj", l.Projector)
	}
	line.set("--alias", l.ServedName)
	_, parts := LlamaSlots(line.own)
	line.setCount("--ctx-size", cmp.Or(l.ContextLength, DefaultContext)*parts)

	switch {
	case line.own.Has("--embedding") || line.own.Has("--reranking"):
	case l.Task == weights.Embed:
		line.enable("--embedding")
	case l.Task == weights.Rerank:
		line.enable("--reranking")
	}
	if l.Task != "" {
		// The server refuses a text to embed that is longer than one physical batch.
		line.setCount("--batch-size", line.own.Positive("--ubatch-size", l.ContextLength))
		line.setCount("--ubatch-size", line.own.Positive("--batch-size", l.ContextLength))
	}

	s := Settings{Image: llamaCPUImage, Port: 8080, Command: []string{"/app/llama-server"}, StartTimeout: 10 * time.Minute}
	if l.OnHost {
		s.Command = []string{"llama-server"}
	}
	if l.GPUs == 0 || l.Simulated {
		line.set("--device", "none")
	} else {
		s.Image = llamaCUDAImage
		// A server that finds no GPU would run on the CPU. One that is told of a device that it lacks exits.
		line.set("--device", cudaDevices(l.GPUs))
	}
	if l.GPUs > 0 {
		line.set("--n-gpu-layers", "all")
	}
	if l.GPUs > 1 {
		line.set("--tensor-split", strings.Join(slices.Repeat([]string{"1"}, l.GPUs), ","))
	}
	if l.GPUs > 0 && l.Model != "" && slices.ContainsFunc([]string{"--model", "--mmproj", "--model-draft", "--lora"}, line.own.Has) {
		s.Notes = append(s.Notes, "the estimate of its memory leaves out the files that its own arguments name")
	}
	// The server would otherwise size itself by the card's free memory, which may be booked for a neighbour.
	line.set("--fit", "off")
	line.enable("--metrics")
	return s
}

func cudaDevices(count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("CUDA", i)
	}
	return strings.Join(names, ",")
}
