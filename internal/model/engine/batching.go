package engine

import "slices"

// This file has what vLLM and SGLang share. Both batch many calls, and keep one pool of KV cache for all of them.

const (
	// BatchedCalls is the most calls in one batch. The servers' own defaults follow from the size of the whole card.
	BatchedCalls = 64
	// VLLMWholeGPUFraction is the part of each card that vLLM on several GPUs takes. The rest is for CUDA and NCCL.
	VLLMWholeGPUFraction = 0.9

	memoryFraction = "$(FAAS_SLICE_GPU_MEM_FRACTION)"
)

// PoolTokens gives the size of the KV cache's pool. It holds four calls of the full length, or many more short ones.
// Since few calls fill a long context, the pool is no larger than 32,768 tokens or one context, whichever is more.
func PoolTokens(contextLength int) int {
	return max(contextLength, min(4*contextLength, 32768))
}

// inferencePaths gives the paths that both servers have and that only use the model, and further ones. /v1 is not allowed
// as a whole, since vLLM loads adapters from any file by /v1/load_lora_adapter.
func inferencePaths(further ...string) []string {
	return slices.Concat([]string{
		"/health", "/ping", "/metrics", "/tokenize", "/detokenize", "/classify", "/v1/models", "/v1/models/*",
		"/v1/chat/*", "/v1/completions", "/v1/responses", "/v1/responses/*", "/v1/messages", "/v1/messages/*",
		"/v1/embeddings", "/v1/rerank", "/v1/score", "/v1/audio/*", "/v1/realtime",
	}, further)
}

// simulatedNotes warns that a build for CUDA cannot start on a simulated GPU.
func simulatedNotes(name string, l Launch) []string {
	if l.GPUs == 0 || !l.Simulated {
		return nil
	}
	return []string{name + " needs a real GPU, and this one is simulated; to run it on the CPU, set faas-slice/gpu-count to 0"}
}
