package weights

import (
	"fmt"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Need is the GPU memory that an engine takes for a model on each of a replica's GPUs.
type Need struct {
	Weights slice.Bytes `json:"weights"`
	// Cache is the KV cache, or a recurrent model's state, for ContextLength tokens.
	Cache slice.Bytes `json:"cache"`
	// Compute is the engine's working memory.
	Compute slice.Bytes `json:"compute"`
	// Runtime is the CUDA context, and what CUDA's libraries allocate.
	Runtime slice.Bytes `json:"runtime"`
	// ContextLength is the most tokens of one call, which the engine is told.
	ContextLength int `json:"contextLength"`
	// GPUs is the number of cards that the model is spread over.
	GPUs int `json:"gpus"`
	// Task is what the model does.
	Task Task `json:"task,omitempty"`
}

// Task is what a model does. The zero value is to generate text.
type Task string

// The tasks that an engine may have to be told of.
const (
	Embed  Task = "embed"
	Rerank Task = "rerank"
)

// Total is the memory to book on each GPU, in whole MiB.
func (n Need) Total() slice.Bytes {
	return max(wholeMiB(n.Weights)+wholeMiB(n.Cache)+wholeMiB(n.Compute)+wholeMiB(n.Runtime), slice.MinMemory)
}

// String gives the sum, for a person to check.
func (n Need) String() string {
	text := fmt.Sprintf("%s of weights + %s of KV cache for %d tokens + %s of working memory + %s for CUDA = %s",
		wholeMiB(n.Weights), wholeMiB(n.Cache), n.ContextLength, wholeMiB(n.Compute), wholeMiB(n.Runtime), n.Total())
	if n.GPUs > 1 {
		text += fmt.Sprintf(" on each of %d GPUs", n.GPUs)
	}
	return text
}

func wholeMiB(bytes slice.Bytes) slice.Bytes { return (bytes + slice.MiB - 1) / slice.MiB * slice.MiB }
