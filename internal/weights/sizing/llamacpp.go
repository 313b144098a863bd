package sizing

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

const (
	float32Bytes = 4
	float16Bytes = 2

	// llamaEmbeddingContext caps the default context of a model for embeddings or reranking. llama.cpp reads such a text
	// in one batch, so its working memory grows with the context.
	llamaEmbeddingContext = 2048
	// llamaCUDAContext is for the CUDA context with its kernels, cuBLAS's workspace, and ggml's pool of scratch memory.
	llamaCUDAContext = 768 * mib
	// llamaMargin is added to the weights and the cache, for their padding and for what an architecture has of its own.
	llamaMargin = 0.01
	// llamaPadding is the number of tokens to which llama.cpp rounds a cache up.
	llamaPadding = 256
)

// cacheTypeBytes has the bytes for each number of the types of --cache-type-k and --cache-type-v.
var cacheTypeBytes = map[string]float64{
	"f32": 4, "f16": 2, "bf16": 2, "q8_0": 34. / 32, "q5_1": 24. / 32, "q5_0": 22. / 32, "q4_1": 20. / 32,
	"q4_0": 18. / 32, "iq4_nl": 18. / 32,
}

// llamaRun is a model with the settings of one llama-server.
type llamaRun struct {
	*llamaModel
	own  engine.Flags
	task weights.Task
	gpus int
	// context is the most tokens of one call. The cache has parts parts, each with partTokens tokens, for slots calls.
	context                  int
	slots, parts, partTokens float64
	// batch is the most tokens of one pass through the model.
	batch float64
	// keyBytes and valueBytes are the bytes for each number in the cache.
	keyBytes, valueBytes float64
}

func (m *llamaModel) need(o Options, own engine.Flags) (estimate, error) {
	r := m.newRun(o, own)
	if r.gpus > len(m.layers) {
		return estimate{}, fmt.Errorf("llama.cpp gives each GPU whole layers, and the model has only %d; "+
			"ask for at most that many GPUs", len(m.layers))
	}
	cards := make([]estimate, r.gpus)
	for index, card := range r.placeLayers() {
		if card >= 0 {
			r.addLayer(&cards[card], index)
		}
	}
	// The input's tensors stay in host memory, but the server counts them among its buffers. They are booked as a
	// margin. A GPU needs a copy of the embeddings where they serve as the output's matrix too, and on a single GPU that
	// is the same booking.
	cards[0].weights += m.input
	if r.gpus > 1 && !m.hasOutputMatrix && !m.isEncoder {
		cards[r.gpus-1].weights += m.embeddings
	}
	if m.projector != nil && !own.Has("--no-mmproj") && !own.Has("--no-mmproj-offload") {
		cards[0].weights += m.projector.size
		cards[0].compute += m.projector.compute
	}
	for i := range cards {
		cards[i].compute += r.workingMemory(i == r.gpus-1) + llamaMargin*(cards[i].weights+cards[i].cache)
		cards[i].runtime = llamaCUDAContext + r.cudaScratch()
		cards[i].context, cards[i].task = r.context, r.task
	}
	return slices.MaxFunc(cards, func(a, b estimate) int { return cmp.Compare(a.total(), b.total()) }), nil
}

// newRun works out the settings as llama-server does, from the user's flags and those that the engine adds.
func (m *llamaModel) newRun(o Options, own engine.Flags) llamaRun {
	r := llamaRun{llamaModel: m, own: own, task: m.task, gpus: max(o.GPUs, 1)}
	switch {
	case own.Has("--reranking") || own.Text("--pooling") == "rank":
		r.task = weights.Rerank
	case own.Has("--embedding"):
		r.task = weights.Embed
	}
	if own.Text("--split-mode") == "none" {
		r.gpus = 1
	}

	slots, parts := engine.LlamaSlots(own)
	tokens, hasOwnContext := own.Count("--ctx-size")
	switch {
	case hasOwnContext:
		r.context = max(cmp.Or(tokens, cappedContext(m.trained, maxContext))/parts, 1)
	case o.ContextLength != 0 && m.isEncoder:
		r.context = cappedContext(m.trained, o.ContextLength)
	case o.ContextLength != 0:
		r.context = o.ContextLength
	case r.task != "":
		r.context = cappedContext(m.trained, llamaEmbeddingContext)
	default:
		r.context = cappedContext(m.trained, engine.DefaultContext)
	}
	r.slots, r.parts, r.partTokens = float64(slots), float64(parts), roundUp(float64(r.context), llamaPadding)
	if hasOwnContext {
		r.partTokens = roundUp(roundUp(cmp.Or(float64(tokens), float64(r.context)*r.parts), llamaPadding)/r.parts, llamaPadding)
	}

	batch := min(own.Positive("--batch-size", 2048), own.Positive("--ubatch-size", 512))
	if r.task != "" {
		batch = own.Positive("--ubatch-size", own.Positive("--batch-size", r.context))
	}
	r.batch = min(float64(batch), r.parts*r.partTokens)
	r.keyBytes = cmp.Or(cacheTypeBytes[own.Text("--cache-type-k")], float16Bytes)
	r.valueBytes = cmp.Or(cacheTypeBytes[own.Text("--cache-type-v")], float16Bytes)
	return r
}

// placeLayers gives the GPU of each layer, or -1 for the host. The output counts as one more layer. llama.cpp puts the
// last layers on the GPUs, in runs whose lengths follow --tensor-split.
func (r llamaRun) placeLayers() []int {
	cards := make([]int, len(r.layers)+1)
	offloaded := len(cards)
	if count, ok := r.own.Count("--n-gpu-layers"); ok && count >= 0 {
		offloaded = min(count, offloaded)
	}
	ends := r.splitEnds()
	first := len(cards) - offloaded
	for i := range cards {
		cards[i] = -1
		if i >= first {
			place := float32(i-first) / float32(offloaded)
			cards[i] = max(slices.IndexFunc(ends, func(end float32) bool { return place < end }), 0)
		}
	}
	return cards
}

// splitEnds gives the fraction of the layers at which each GPU's run ends. It rounds as llama.cpp does.
func (r llamaRun) splitEnds() []float32 {
	shares := strings.FieldsFunc(r.own.Text("--tensor-split"), func(c rune) bool { return c == ',' || c == '/' })
	ends := make([]float32, r.gpus)
	var sum float32
	for i := range ends {
		if len(shares) == 0 {
			sum++
		} else if i < len(shares) {
			share, _ := strconv.ParseFloat(shares[i], 32) // The server refuses what is not a number.
			sum += float32(share)
		}
		ends[i] = sum
	}
	for i := range ends {
		ends[i] /= sum
	}
	return ends
}

// addLayer adds a layer's weights and its cache to a GPU. The index after the last layer's is the output.
func (r llamaRun) addLayer(card *estimate, index int) {
	if index == len(r.layers) {
		card.weights += r.output
		return
	}
	layer := r.layers[index]
	card.weights += layer.size
	if r.own.Has("--cpu-moe") || index < r.own.Positive("--n-cpu-moe", 0) {
		card.weights -= layer.experts
	}
	if r.own.Has("--no-kv-offload") {
		return
	}
	tokens := r.parts * r.partTokens
	if layer.slides {
		tokens = r.parts * r.slidingTokens()
	}
	if layer.cachesK {
		card.cache += tokens * layer.kvHeads * layer.headK * r.keyBytes
	}
	if layer.cachesV {
		card.cache += tokens * layer.kvHeads * layer.headV * r.valueBytes
	}
	if layer.isRecurrent {
		card.cache += r.slots * r.state * float32Bytes
	}
}

// slidingTokens gives the tokens that a layer with a sliding window keeps in each part of the cache.
func (r llamaRun) slidingTokens() float64 {
	if r.own.Has("--swa-full") {
		return r.partTokens
	}
	return roundUp(min(r.partTokens, r.window*r.slots/r.parts+r.batch), llamaPadding)
}

// most gives the largest of some measure among the layers that have attention.
func (r llamaRun) most(measure func(llamaLayer) float64) (most float64) {
	for _, layer := range r.layers {
		if layer.kvHeads > 0 {
			most = max(most, measure(layer))
		}
	}
	return most
}

// attended gives the number of tokens that each token of a batch attends to.
func (r llamaRun) attended() float64 {
	if r.isEncoder {
		return r.batch
	}
	return r.partTokens
}

// workingMemory gives the compute and output buffers of one GPU. llama.cpp reserves them for a full batch, with logits
// for each of its tokens.
func (r llamaRun) workingMemory(hasOutput bool) float64 {
	inLayer, inOutput := r.layerMemory(), 0.0
	if hasOutput && !r.isEncoder {
		inOutput = r.batch * (r.vocabulary + 2*r.width) * float32Bytes
	}
	compute := inTurn(inLayer, inOutput)
	output := r.slots * (r.vocabulary + r.width) * float32Bytes
	return compute + output + r.borrowedWeights() + r.pipelineInputs() + mib
}

// inTurn gives the room for two sets of tensors, of which the later reuses the room of the earlier. Gaps may keep a part
// of that room from it.
func inTurn(first, second float64) float64 {
	const unusable = 0.25
	return max(first, second) + unusable*min(first, second)
}

// layerMemory gives the most that a batch takes within a layer. The factors count the tensors that are alive at once.
func (r llamaRun) layerMemory() float64 {
	feedForward := 2 * r.feedForward
	if r.isGated {
		feedForward = 3 * r.feedForward
	}
	queries := r.most(func(l llamaLayer) float64 { return l.heads * l.headK })
	widest := max(feedForward, 4*queries, 8*r.recurrentWidth)
	if !r.usesFlashAttention() {
		return r.batch*(widest+4*r.width+r.masked())*float32Bytes + r.attentionScores()
	}
	// The masks are made in 32 bits, and only a copy in 16 is kept.
	return r.batch * ((inTurn(r.masked(), widest)+4*r.width)*float32Bytes + r.masked()*float16Bytes)
}

// masked gives the length of one token's attention masks.
func (r llamaRun) masked() float64 {
	length := r.most(func(llamaLayer) float64 { return r.attended() })
	if slices.ContainsFunc(r.layers, func(layer llamaLayer) bool { return layer.slides }) {
		length += r.slidingTokens()
	}
	return length
}

// pipelineInputs gives the size of the four copies of its inputs that each of several GPUs has, to work as a pipeline.
func (r llamaRun) pipelineInputs() float64 {
	if r.gpus == 1 {
		return 0
	}
	return 4 * r.batch * (r.masked() + r.width) * float32Bytes
}

// borrowedWeights gives the room into which weights that stay on the host are copied for each batch.
func (r llamaRun) borrowedWeights() (size float64) {
	if r.placeLayers()[0] >= 0 && !r.own.Has("--cpu-moe") && !r.own.Has("--n-cpu-moe") {
		return 0
	}
	for _, layer := range r.layers {
		size = max(size, layer.size)
	}
	return size
}

func (r llamaRun) usesFlashAttention() bool {
	return !slices.Contains([]string{"off", "false", "disabled", "0"}, r.own.Text("--flash-attn"))
}

// attentionScores gives the size of a layer's scores for every pair of tokens, which flash attention does without.
func (r llamaRun) attentionScores() float64 {
	return r.batch * r.attended() * r.most(func(l llamaLayer) float64 { return l.heads }) * float32Bytes
}

// cudaScratch gives what a build for CUDA needs, and a build for the CPU does not.
func (r llamaRun) cudaScratch() float64 {
	// The masks are made on the host, and a GPU keeps its copy of them beside the logits.
	size := r.batch * r.masked() * float32Bytes
	if !r.usesFlashAttention() {
		return size
	}
	// Where CUDA has no kernel for flash attention, the server turns it off.
	lacksKernel := r.most(func(l llamaLayer) float64 {
		hasKernel := l.headK == l.headV && slices.Contains([]float64{40, 64, 72, 80, 96, 112, 128, 256, 512}, l.headK)
		if hasKernel || l.headK == 576 && l.headV == 512 {
			return 0
		}
		return 1
	}) > 0
	if lacksKernel || r.keyBytes != r.valueBytes {
		return size + r.attentionScores()
	}
	if r.keyBytes != float16Bytes {
		// The kernels read a layer's cache in 16 bits, from a copy.
		perToken := r.most(func(l llamaLayer) float64 { return l.kvHeads * (l.headK + l.headV) })
		size += r.parts * r.partTokens * perToken * float16Bytes
	}
	return size
}
