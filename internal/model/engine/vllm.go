package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// Releases up to 0.22 cannot read the UUIDs that a replica has in CUDA_VISIBLE_DEVICES.
const (
	vllmCUDAImage = "docker.io/vllm/vllm-openai:v0.25.1"
	vllmCPUImage  = "docker.io/vllm/vllm-openai-cpu:v0.25.1"
)

// VLLM is vLLM's OpenAI-compatible server.
var VLLM = &Engine{
	Name: "vllm", Format: weights.Safetensors, Program: "vllm",
	aliases: []string{"vllmopenai"},
	spellings: [][]string{
		{"--model"}, {"--served-model-name"}, {"--host"}, {"--port"}, {"--runner"}, {"--enable-lora"},
		{"--max-model-len"}, {"--max-num-seqs"}, {"--max-num-batched-tokens"},
		{"--gpu-memory-utilization"}, {"--kv-cache-memory-bytes"}, {"--dtype"}, {"--kv-cache-dtype"},
		{"--quantization", "-q"}, {"--cpu-offload-gb"},
		{"--tensor-parallel-size", "-tp"}, {"--pipeline-parallel-size", "-pp"}, {"--data-parallel-size", "-dp"},
		{"--enforce-eager"}, {"--no-enforce-eager"}, {"--enable-sleep-mode"}, {"--no-enable-sleep-mode"},
	},
	abbreviates: true,
	settings:    vllmSettings,
	imageName:   "vllm/vllm-openai",
	modules:     []string{"vllm.entrypoints.openai.api_server"},
	slots:       vllmSlots,
}

// TensorParallel gives the number of GPUs over which vLLM or SGLang cuts each layer, on a replica with that many GPUs.
func TensorParallel(own Flags, gpus int) int {
	rest := gpus / own.Positive("--pipeline-parallel-size", 1)
	// With this flag, SGLang's copies of the attention share the GPUs of one tensor-parallel group.
	if !own.Has("--enable-dp-attention") {
		rest /= own.Positive("--data-parallel-size", 1)
	}
	return own.Positive("--tensor-parallel-size", max(rest, 1))
}

func vllmSettings(l Launch, line *commandLine) Settings {
	addVLLMModel(l, line)
	line.set("--served-model-name", l.ServedName)
	// With LoRA, the further names are those of adapters, for which the base model must not answer.
	if !line.own.Has("--served-model-name") && !line.own.Has("--enable-lora") {
		line.words = append(line.words, l.FurtherNames...)
	}
	if l.ContextLength > 0 {
		line.setCount("--max-model-len", l.ContextLength)
	} else {
		// This is as much as fits. vLLM would otherwise refuse to start unless the whole trained length does.
		line.set("--max-model-len", "auto")
	}
	line.setCount("--max-num-seqs", BatchedCalls)
	if l.Task != "" {
		line.set("--runner", "pooling")
	}

	s := Settings{
		Image: vllmCUDAImage, Port: 8000, Command: []string{"vllm", "serve"}, Env: map[string]string{},
		StartTimeout: 20 * time.Minute, Notes: simulatedNotes("vLLM", l),
	}
	switch l.GPUs {
	case 0:
		s.Image = vllmCPUImage
		// This is in GiB. Without it the KV cache would take most of the machine's memory.
		const gib, withoutEstimate = 1 << 30, 4
		s.Env["VLLM_CPU_KVCACHE_SPACE"] = fmt.Sprint(cmp.Or((l.CacheBytes+gib-1)/gib, withoutEstimate))
	case 1:
		// The fraction is of the whole card, whatever the neighbours use.
		line.set("--gpu-memory-utilization", memoryFraction)
		if line.own.Has("--gpu-memory-utilization") && line.own.Text("--gpu-memory-utilization") != memoryFraction {
			s.Notes = append(s.Notes, "its own --gpu-memory-utilization is a fraction of the whole card, and not of its slice")
		}
		// vLLM only estimates the memory of CUDA graphs, while a slice's cap is exact. Compiling also slows every start.
		if !line.own.Has("--no-enforce-eager") {
			line.enable("--enforce-eager")
		}
	default:
		fraction := fmt.Sprint(VLLMWholeGPUFraction)
		if l.Capped {
			fraction = memoryFraction
		}
		line.set("--gpu-memory-utilization", fraction)
		line.setCount("--tensor-parallel-size", TensorParallel(line.own, l.GPUs))
	}

	if l.Parks && l.GPUs > 0 && !line.own.Has("--no-enable-sleep-mode") {
		line.enable("--enable-sleep-mode")
		// Level 1 keeps the weights in host memory. The two paths exist only in the development mode, which also opens
		// /collective_rpc and the routes that replace the weights.
		s.ParkPath, s.WakePath = "/sleep?level=1", "/wake_up"
		s.Env["VLLM_SERVER_DEV_MODE"] = "1"
		s.AllowedPaths = inferencePaths("/version", "/load", "/pooling", "/score", "/rerank", "/v2/rerank", "/v2/embed")
	}
	return s
}

// addVLLMModel names the model, unless the user has. vLLM wants it straight after "serve". Anywhere else it needs --model,
// which vLLM takes with a warning.
func addVLLMModel(l Launch, line *commandLine) {
	words := line.own.words
	serve := slices.Index(words, "serve")
	switch {
	case line.own.Has("--model"):
	case !l.HasCommand && l.Model == "" && len(l.Own) > 0 && !isFlag(l.Own[0]):
		// The user's arguments begin with the model, as they would for vLLM's own image.
		line.last = []string{"--model"}
	case l.Model == "":
	case !l.HasCommand || serve >= 0 && serve == len(words)-1:
		line.words = append(line.words, l.Model)
	case serve < 0 || isFlag(words[serve+1]):
		line.set("--model", l.Model)
	}
}
