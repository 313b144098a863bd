package sizing

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// llamaModel is the shape of a model in GGUF files, as llama.cpp lays it out. Sizes are in bytes, and widths in numbers.
type llamaModel struct {
	layers []llamaLayer
	// input and output are the sizes of the tensors before and after the layers. input includes the tokens' embeddings.
	input, output, embeddings float64
	// A model with no output matrix uses its embeddings for that.
	hasOutputMatrix bool
	// hasClassifier and namesPooling tell a reranker from a model for embeddings.
	hasClassifier, namesPooling bool

	trained, vocabulary, width float64
	// feedForward is the widest that a token gets within a layer, with all the experts that it uses.
	feedForward float64
	// isGated says that the feed-forward network has a gate, and so a third tensor of that width.
	isGated bool
	// window is the number of tokens that a layer with a sliding window looks back.
	window float64
	// state is the width of what a recurrent layer keeps for each slot, and recurrentWidth that of a token within it.
	state, recurrentWidth float64
	// isEncoder says that the model reads a text in one pass, and so has no cache and no logits.
	isEncoder bool
	task      weights.Task
	projector *projector
}

type llamaLayer struct {
	// size includes experts, the size of a mixture's experts.
	size, experts float64
	// kvHeads is 0 for a layer with no attention. headK and headV are the widths of one head's key and value.
	heads, kvHeads, headK, headV float64
	// cachesK and cachesV are false for a layer that uses another's cache, or whose values are a part of its keys.
	cachesK, cachesV bool
	slides           bool
	isRecurrent      bool
	// hasAttentionOutput tells a layer of attention from a recurrent one, whose other tensors may have the same names.
	hasAttentionOutput bool
}

// slidingPeriods has the architectures whose files need not say which layers have a sliding window. One layer in so many
// attends to the whole context. For any other architecture every layer is taken to do that, which errs on the safe side.
var slidingPeriods = map[string]int{
	"gemma2": 2, "gemma3": 6, "gemma3n": 5, "gpt-oss": 2, "cohere2": 4, "olmo2": 4, "exaone-moe": 4, "afmoe": 4, "plamo3": 8,
}

var (
	splitSuffix = regexp.MustCompile(`(?i)-\d{5}-of-\d{5}\.gguf$`)
	layerTensor = regexp.MustCompile(`^blk\.(\d{1,4})\.(.*)`)
)

func readLlamaModel(files fs.FS, m *weights.Manifest) (*llamaModel, error) {
	read := func(file weights.File) (*ggufHeader, error) { return readFile(files, file, "GGUF file", parseGGUF) }
	header, err := read(listed(m, m.Main))
	if err != nil {
		return nil, err
	}
	model, err := newLlamaModel(header)
	if err != nil {
		return nil, fmt.Errorf("%.200q %w", m.Main, err)
	}

	parts := furtherParts(m)
	if count := header.number("split.count"); count > float64(len(parts)+1) {
		return nil, fmt.Errorf("%.200q is one of %.0f parts, of which %d are there; put them all in its folder",
			m.Main, count, len(parts)+1)
	}
	model.addTensors(header.tensors)
	var adding sync.Mutex
	_, err = readEach(parts, func(file weights.File) (none struct{}, err error) {
		part, err := read(file)
		if err == nil {
			adding.Lock()
			defer adding.Unlock()
			model.addTensors(part.tensors)
		}
		return none, err
	})
	if err != nil {
		return nil, err
	}
	model.finish()

	if m.Projector != "" {
		header, err := read(listed(m, m.Projector))
		if err != nil {
			return nil, err
		}
		model.projector = newProjector(header)
	}
	return model, nil
}

// listed finds a file in a manifest. One that is missing there has no size, and is looked for all the same.
func listed(m *weights.Manifest, path string) weights.File {
	if i := slices.IndexFunc(m.Files, func(file weights.File) bool { return file.Path == path }); i >= 0 {
		return m.Files[i]
	}
	return weights.File{Path: path}
}

// furtherParts lists the files after the first of a model that is split, like name-00002-of-00003.gguf.
func furtherParts(m *weights.Manifest) []weights.File {
	stem := func(path string) string { return splitSuffix.ReplaceAllString(path, "-*") }
	return slices.DeleteFunc(slices.Clone(m.Files), func(file weights.File) bool {
		return file.Path == m.Main || stem(file.Path) != stem(m.Main)
	})
}

// newLlamaModel reads the model's keys. An error completes a sentence that begins with the file's name.
func newLlamaModel(h *ggufHeader) (*llamaModel, error) {
	architecture := h.texts["general.architecture"]
	number := func(key string) float64 { return h.number(architecture + "." + key) }
	layers := number("block_count")
	switch {
	case architecture == "clip":
		return nil, errors.New("is a projector for images or sound; name the language model that it belongs to")
	case h.texts["general.type"] == "adapter":
		return nil, errors.New("is an adapter; name the model that it belongs to, and pass this file with --lora")
	case h.number("split.no") > 0:
		return nil, errors.New("is not the first of the model's parts; name the one that has 00001-of in its name")
	case layers == 0 || number("embedding_length") == 0:
		return nil, errors.New("does not give the layers of a language model; name a GGUF file that llama.cpp serves")
	case layers > maxLayers:
		return nil, fmt.Errorf("claims %.0f layers, and at most %d are read; download or convert it again", layers, maxLayers)
	}

	m := &llamaModel{
		layers: make([]llamaLayer, int(layers)), trained: number("context_length"), width: number("embedding_length"),
		vocabulary: max(h.lengths["tokenizer.ggml.tokens"], number("vocab_size")),
		window:     number("attention.sliding_window"),
	}
	perExpert := cmp.Or(number("expert_feed_forward_length"), number("feed_forward_length"))
	// Each expert's result is as wide as the model, before they are added up.
	m.feedForward = max(number("feed_forward_length"),
		number("expert_used_count")*max(perExpert, m.width)+number("expert_shared_feed_forward_length"))
	m.readRecurrence(number)
	m.readTask(h, architecture)
	for i := range m.layers {
		m.layers[i] = m.readLayer(h, architecture, i)
	}
	return m, nil
}

func (m *llamaModel) readRecurrence(number func(key string) float64) {
	earlierSteps := max(number("ssm.conv_kernel")-1, 0)
	switch {
	case number("wkv.head_size") > 0: // RWKV
		m.recurrentWidth = 4 * m.width
		m.state = m.width * (cmp.Or(number("token_shift_count"), 2) + number("wkv.head_size"))
	case number("shortconv.l_cache") > 0: // LFM2
		m.recurrentWidth = m.width
		m.state = m.width * (number("shortconv.l_cache") - 1)
	case number("kda.head_dim") > 0: // Kimi Linear
		m.recurrentWidth = 3 * number("attention.head_count") * number("kda.head_dim")
		m.state = m.recurrentWidth * (cmp.Or(earlierSteps, 3) + number("kda.head_dim")/3)
	default: // Mamba and its kin. A model with no recurrent layers has none of these keys.
		m.recurrentWidth = number("ssm.inner_size") + 2*number("ssm.group_count")*number("ssm.state_size")
		m.state = earlierSteps*m.recurrentWidth + number("ssm.state_size")*number("ssm.inner_size")
	}
}

func (m *llamaModel) readTask(h *ggufHeader, architecture string) {
	const poolingByRank = 4
	m.isEncoder = strings.Contains(architecture, "bert") || architecture == "gemma-embedding" || architecture == "t5encoder"
	pooling := h.number(architecture + ".pooling_type")
	m.namesPooling = pooling > 0
	switch {
	case pooling == poolingByRank:
		m.task = weights.Rerank
	case m.namesPooling || m.isEncoder:
		m.task = weights.Embed
	}
}

func (m *llamaModel) readLayer(h *ggufHeader, architecture string, index int) (layer llamaLayer) {
	prefix := architecture + ".attention."
	layer.heads, _ = h.ofLayer(prefix+"head_count", index)
	layer.kvHeads = layer.heads
	if kvHeads, found := h.ofLayer(prefix+"head_count_kv", index); found {
		layer.kvHeads = kvHeads
	}

	pattern, _ := h.ofLayer(prefix+"sliding_window_pattern", index)
	period, isPeriodic := slidingPeriods[architecture]
	if h.lengths[prefix+"sliding_window_pattern"] > 0 {
		layer.slides = m.window > 0 && pattern == 1
	} else if isPeriodic {
		period = cmp.Or(int(pattern), period)
		layer.slides = m.window > 0 && index%period < period-1
	}

	headWidth := m.width / max(h.number(prefix+"head_count"), 1)
	layer.headK = cmp.Or(h.number(prefix+"key_length"), headWidth)
	layer.headV = cmp.Or(h.number(prefix+"value_length"), headWidth)
	if layer.slides {
		layer.headK = cmp.Or(h.number(prefix+"key_length_swa"), layer.headK)
		layer.headV = cmp.Or(h.number(prefix+"value_length_swa"), layer.headV)
	}
	layer.cachesK = !m.isEncoder && float64(len(m.layers)-index) > h.number(prefix+"shared_kv_layers")
	// With latent attention, a token's value is a part of its key.
	layer.cachesV = layer.cachesK && h.number(prefix+"key_length_mla") == 0
	return layer
}

func (m *llamaModel) addTensors(tensors []ggufTensor) {
	for _, tensor := range tensors {
		if layer, name := m.layerOf(tensor.name); layer != nil {
			layer.add(name, tensor.size)
			// Some architectures have the gate and the upward matrix in one tensor.
			m.isGated = m.isGated || strings.HasPrefix(name, "ffn_gate") || name == "ffn_up.weight" && tensor.rows > m.feedForward
			continue
		}
		switch name := strings.TrimSuffix(tensor.name, ".weight"); name {
		case "token_embd":
			m.input += tensor.size
			m.embeddings = tensor.size
			m.vocabulary = max(m.vocabulary, tensor.rows)
		case "per_layer_token_embd", "position_embd", "token_types":
			m.input += tensor.size
		default:
			m.output += tensor.size
			m.hasOutputMatrix = m.hasOutputMatrix || name == "output"
			m.hasClassifier = m.hasClassifier || name == "cls" || name == "cls.output"
		}
	}
}

// layerOf gives the layer of a tensor such as blk.3.attn_q.weight, with the rest of its name, or else nil.
func (m *llamaModel) layerOf(tensor string) (*llamaLayer, string) {
	match := layerTensor.FindStringSubmatch(tensor)
	if match == nil {
		return nil, ""
	}
	index, err := strconv.Atoi(match[1])
	if err != nil || index >= len(m.layers) {
		return nil, ""
	}
	return &m.layers[index], match[2]
}

func (l *llamaLayer) add(name string, size float64) {
	l.size += size
	switch {
	case strings.Contains(name, "_exps"):
		l.experts += size
	case strings.HasPrefix(name, "ssm_") || strings.HasPrefix(name, "time_mix_") || strings.HasPrefix(name, "shortconv."):
		l.isRecurrent = true
	case strings.HasPrefix(name, "attn_output"):
		l.hasAttentionOutput = true
	}
}

// finish draws the conclusions that need the tensors of all parts.
func (m *llamaModel) finish() {
	// A reranker that is built on BERT names no pooling, and is known by its classifier.
	if m.hasClassifier && m.isEncoder && !m.namesPooling {
		m.task = weights.Rerank
	}
	if slices.ContainsFunc(m.layers, func(layer llamaLayer) bool { return layer.isRecurrent }) {
		for i, layer := range m.layers {
			if !layer.hasAttentionOutput {
				m.layers[i].kvHeads = 0
			}
		}
	}
}
