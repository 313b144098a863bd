package sizing

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file sizes vLLM and SGLang. Unlike llama.cpp's, their working memory has not been measured, and is an allowance.
const (
	// vllmBatchTokens is the most tokens of one step that vLLM chooses for itself, on the largest cards.
	vllmBatchTokens = 8192
	// sglangUnchunkedTokens is the most tokens of one step where SGLang does not cut prompts into chunks.
	sglangUnchunkedTokens = 16384
	// torchWorkspace is for the attention kernels' workspace, cuBLAS's, and what PyTorch's allocator leaves unused.
	torchWorkspace = 512 * mib
	// cudaGraphs and nccl are for the captured steps, and for the buffers between several GPUs.
	cudaGraphs = 512 * mib
	nccl       = 512 * mib
	// mediaEncoder is the working memory of an encoder of images or sound, which the engines try on their largest input.
	mediaEncoder = 2 * gib
	// samplingCopies is how many times a call's logits are held while the next token is drawn.
	samplingCopies = 8
)

// torchRun is a model with the settings of one vLLM or SGLang.
type torchRun struct {
	*torchModel
	Options
	own     engine.Flags
	context int
	// tensorParts and stages are the numbers of GPUs over which each layer is cut, and over which the layers are dealt.
	tensorParts, stages float64
	// calls is the most calls in a batch, and numberBytes the width of the model's floating-point type.
	calls, numberBytes float64
}

func (m *torchModel) need(o Options, own engine.Flags) (estimate, error) {
	r := torchRun{
		torchModel: m, Options: o, own: own, numberBytes: float16Bytes,
		tensorParts: float64(engine.TensorParallel(own, o.GPUs)), stages: float64(own.Positive("--pipeline-parallel-size", 1)),
		calls: float64(own.Positive("--max-num-seqs", own.Positive("--max-running-requests", engine.BatchedCalls))),
	}
	if dtype := own.Text("--dtype"); dtype == "float" || dtype == "float32" {
		r.numberBytes = float32Bytes
	}
	if err := r.checkSplit(); err != nil {
		return estimate{}, err
	}
	var err error
	r.context, err = r.contextLength()
	if err != nil {
		return estimate{}, err
	}
	e := estimate{weights: r.weightsSize(), cache: r.cacheSize(), compute: r.workingMemory(), context: r.context, task: m.task}
	e.runtime = r.outsideFraction(e)
	return e, nil
}

func (r torchRun) contextLength() (int, error) {
	flag := "--max-model-len"
	if r.Engine == engine.SGLang {
		flag = "--context-length"
	}
	switch {
	case r.own.Has(flag):
		// vLLM also takes -1 and auto, for as much as fits. It then gets the room for the default.
		return r.own.Positive(flag, cmp.Or(r.ContextLength, cappedContext(r.trained, engine.DefaultContext))), nil
	case r.trained > 0 && float64(r.ContextLength) > r.trained:
		return 0, fmt.Errorf("the model reads at most %.0f tokens, so %s would refuse a context of %d; "+
			"lower faas-slice/context-length, or pass %s yourself, with the flags that stretch the model",
			r.trained, r.Engine.Name, r.ContextLength, flag)
	default:
		return cmp.Or(r.ContextLength, cappedContext(r.trained, engine.DefaultContext)), nil
	}
}

// checkSplit refuses a number of GPUs that the engine would refuse as it starts.
func (r torchRun) checkSplit() error {
	if r.GPUs == 0 {
		return nil
	}
	used := r.tensorParts * r.stages
	if !r.own.Has("--enable-dp-attention") {
		used *= float64(r.own.Positive("--data-parallel-size", 1))
	}
	if used > float64(r.GPUs) {
		return fmt.Errorf("its arguments spread it over %.0f GPUs, and a replica has %d; set %s to %.0[1]f",
			used, r.GPUs, slice.KeyCount)
	}
	if r.canCut(r.tensorParts) {
		return nil
	}
	var counts []string
	for count := 1; count <= slice.MaxCount; count++ {
		if r.canCut(float64(count)) {
			counts = append(counts, fmt.Sprint(count))
		}
	}
	return fmt.Errorf("%s cannot share its %.0f attention heads and %.0f KV heads among %.0f GPUs; "+
		"set %s to one of %s, or pass --pipeline-parallel-size %d",
		r.Engine.Name, r.heads, r.kvHeads, r.tensorParts, slice.KeyCount, strings.Join(counts, ", "), r.GPUs)
}

// canCut tells whether each of so many GPUs can have whole heads. Several GPUs may have copies of one KV head.
func (m *torchModel) canCut(parts float64) bool {
	divides := func(a, b float64) bool { return math.Mod(b, a) == 0 }
	return parts == 1 || divides(parts, m.heads) && (m.latentWidth > 0 || divides(parts, m.kvHeads) || divides(m.kvHeads, parts))
}

func (r torchRun) weightsSize() (size float64) {
	quantisesAtLoad := !r.isQuantised && r.own.Text("--quantization") == "fp8"
	for kind, bytes := range r.tensors {
		switch {
		case kind.floatBytes == 0 || r.isQuantised && kind.floatBytes > r.numberBytes:
		case quantisesAtLoad && kind.isLinear:
			bytes /= kind.floatBytes
		default:
			bytes *= r.numberBytes / kind.floatBytes
		}
		if kind.isSplit {
			bytes /= r.tensorParts
		}
		if kind.isLinear {
			bytes *= r.stageShare()
		}
		size += bytes
	}
	return max(size-float64(r.own.Positive("--cpu-offload-gb", 0))*gib, 0)
}

// stageShare gives the share of the layers that the fullest stage of a pipeline has.
func (r torchRun) stageShare() float64 { return math.Ceil(r.layers/r.stages) / r.layers }

func (r torchRun) cacheSize() float64 {
	if bytes := r.own.Positive("--kv-cache-memory-bytes", 0); bytes > 0 {
		return float64(bytes)
	}
	perLayer := cmp.Or(r.latentWidth, 2*math.Ceil(r.kvHeads/r.tensorParts)*r.headWidth)
	numberBytes := r.numberBytes
	if strings.HasPrefix(r.own.Text("--kv-cache-dtype"), "fp8") {
		numberBytes = 1
	}
	// vLLM keeps one block of the pool empty, and rounds each call up to whole blocks.
	const spareTokens = 256
	tokens := float64(r.own.Positive("--max-total-tokens", engine.PoolTokens(r.context))) + spareTokens
	states := (r.calls + 1) * r.recurrentLayers * r.state * float32Bytes / r.tensorParts
	return (tokens*r.cachedLayers*perLayer*numberBytes + states) * r.stageShare()
}

func (r torchRun) workingMemory() float64 {
	tokens := r.own.Positive("--max-num-batched-tokens", vllmBatchTokens)
	usesGraphs := !r.own.Has("--enforce-eager") && (r.GPUs > 1 || r.own.Has("--no-enforce-eager"))
	if r.Engine == engine.SGLang {
		tokens = r.own.Positive("--chunked-prefill-size", engine.SGLangPrefillTokens)
		if count, ok := r.own.Count("--chunked-prefill-size"); ok && count < 0 || r.task != "" {
			tokens = max(r.context, sglangUnchunkedTokens)
		}
		usesGraphs = r.task == ""
	}
	if r.task != "" {
		// A text to embed is read in one step.
		tokens = max(tokens, r.context)
	}

	size := torchWorkspace + float64(tokens)*(3*r.feedForward/r.tensorParts+6*r.width)*r.numberBytes
	if r.task == "" {
		size += r.calls * r.vocabulary * float32Bytes * samplingCopies
	}
	if usesGraphs {
		size += cudaGraphs
	}
	if r.isMultimodal {
		size += min(mediaEncoder, r.tensors.total())
	}
	if r.GPUs > 1 {
		size += nccl
	}
	return size
}

// outsideFraction gives what must be booked beside an estimate's other parts, for the engine's fraction to hold them.
func (r torchRun) outsideFraction(e estimate) float64 {
	inside := e.weights + e.cache + e.compute
	switch {
	case r.GPUs > 1 && r.Engine == engine.SGLang:
		// Its fraction is of what the CUDA context leaves free, and does not cover the working memory.
		return gib + max((e.weights+e.cache)/engine.SGLangWholeGPUFraction-inside, 0)
	case r.GPUs > 1:
		return max(inside/engine.VLLMWholeGPUFraction-inside, gib)
	default:
		// FAAS_SLICE_GPU_MEM_FRACTION leaves an eighth of a slice for the context, from 512 MiB to 1 GiB. It is rounded
		// down to a thousandth of the card, which is under 296 MiB on a card of 288 GiB.
		const rounding = 296 * mib
		return rounding + min(max((inside+rounding)/7, 512*mib), gib)
	}
}
