package sizing

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// torchModel is the shape of a model in safetensors files. Widths are in numbers.
type torchModel struct {
	tensors tensorSizes
	// isQuantised says that the tensors in 32 bits are scales, which stay as they are.
	isQuantised bool

	trained, vocabulary, width, feedForward float64
	layers, heads, kvHeads, headWidth       float64
	// latentWidth, where set, is the width of a token in the cache of latent attention, of which each GPU has the whole.
	latentWidth float64
	// cachedLayers have a KV cache. recurrentLayers keep state numbers for each call.
	cachedLayers, recurrentLayers, state float64
	// isMultimodal says that the model has an encoder for images or sound.
	isMultimodal bool
	task         weights.Task
}

func readTorchModel(files fs.FS, m *weights.Manifest) (*torchModel, error) {
	const kind = "configuration file"
	inFolder := func(name string) weights.File { return listed(m, path.Join(m.Main, name)) }
	top, err := readFile(files, inFolder("config.json"), kind, parseConfig)
	if err != nil {
		return nil, err
	}
	model, err := newTorchModel(top)
	if err != nil {
		return nil, fmt.Errorf("%.200q %w", inFolder("config.json").Path, err)
	}
	if inFolder("modules.json").Size > 0 {
		// This is a model of Sentence Transformers, which may be built on one that generates text.
		model.task = cmp.Or(model.task, weights.Embed)
	}
	if file := inFolder("sentence_bert_config.json"); file.Size > 0 {
		sentences, err := readFile(files, file, kind, parseConfig)
		if err != nil {
			return nil, err
		}
		model.trained = cmp.Or(sentences.number("max_seq_length"), model.trained)
	}

	shards := shardsOf(m)
	if len(shards) == 0 {
		return nil, fmt.Errorf("there is no .safetensors file beside %.200q; name a folder that has the weights too",
			inFolder("config.json").Path)
	}
	parts, err := readEach(shards, func(file weights.File) (tensorSizes, error) {
		return readFile(files, file, "safetensors file", parseSafetensors)
	})
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		for kind, size := range part {
			model.tensors[kind] += size
		}
	}
	return model, nil
}

// shardsOf lists the files of weights. Mistral's repositories have their weights a second time, as "consolidated".
func shardsOf(m *weights.Manifest) []weights.File {
	var shards, copies []weights.File
	for _, file := range m.Files {
		switch {
		case path.Ext(file.Path) != ".safetensors" || path.Dir(file.Path) != path.Clean(m.Main):
		case strings.HasPrefix(path.Base(file.Path), "consolidated"):
			copies = append(copies, file)
		default:
			shards = append(shards, file)
		}
	}
	if len(shards) == 0 {
		return copies
	}
	return shards
}

// newTorchModel reads config.json. An error completes a sentence that begins with the file's name.
func newTorchModel(top config) (*torchModel, error) {
	c := top.ofLanguageModel()
	m := &torchModel{
		tensors: tensorSizes{}, isQuantised: valueOf[config](c, "quantization_config") != nil,
		vocabulary: c.number("vocab_size", "padded_vocab_size"),
		width:      c.number("hidden_size", "n_embd", "d_model", "dim"),
		layers:     c.number("num_hidden_layers", "n_layer", "n_layers", "num_layers", "decoder_layers"),
		heads:      c.number("num_attention_heads", "n_head", "n_heads", "num_heads", "decoder_attention_heads"),
		kvHeads:    c.number("num_key_value_heads", "multi_query_group_num"),
		isMultimodal: valueOf[config](c, "vision_config") != nil || valueOf[config](c, "audio_config") != nil ||
			valueOf[bool](c, "is_encoder_decoder"),
		trained: trainedLength(c),
	}
	if valueOf[string](c, "model_type") == "gemma3_text" {
		// Gemma 3's files leave out what equals its class's defaults.
		m.heads, m.kvHeads, m.headWidth = cmp.Or(m.heads, 8), cmp.Or(m.kvHeads, 4), 256
		m.vocabulary = cmp.Or(m.vocabulary, 262208)
	}
	switch {
	case m.layers == 0 || m.width == 0:
		return nil, errors.New("does not give the layers and the width of a language model; name a model that the engine serves")
	case m.layers > maxLayers:
		return nil, fmt.Errorf("claims %.0f layers, and at most %d are read; check the file", m.layers, maxLayers)
	}

	if valueOf[bool](c, "multi_query") && !valueOf[bool](c, "new_decoder_architecture") {
		m.kvHeads = 1
	}
	m.kvHeads = cmp.Or(m.kvHeads, m.heads)
	m.headWidth = cmp.Or(c.number("head_dim", "kv_channels", "d_kv"), m.headWidth, m.width/max(m.heads, 1))
	if rank := c.number("kv_lora_rank"); rank > 0 {
		m.latentWidth = rank + c.number("qk_rope_head_dim")
	}
	dense := cmp.Or(c.number("intermediate_size", "ffn_hidden_size", "n_inner", "d_ff", "ffn_dim"), 4*m.width)
	perExpert := cmp.Or(c.number("moe_intermediate_size"), dense)
	m.feedForward = max(dense, c.number("num_experts_per_tok", "experts_per_token")*max(perExpert, m.width))
	m.readLayerTypes(c)
	m.readTask(valueOf[[1]string](top, "architectures")[0], valueOf[string](c, "model_type"))
	return m, nil
}

// trainedLength gives the longest context that the engines accept without being forced, or 0 if the file does not say.
func trainedLength(c config) (length float64) {
	for _, name := range []string{
		"max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "max_target_positions", "max_sequence_length",
	} {
		if limit := c.number(name); limit > 0 && (length == 0 || limit < length) {
			length = limit
		}
	}
	// RoBERTa's first two positions are for padding.
	padded := []string{"roberta", "xlm-roberta", "camembert", "mpnet"}
	if length > 2 && slices.Contains(padded, valueOf[string](c, "model_type")) {
		length -= 2
	}
	for _, name := range []string{"rope_scaling", "rope_parameters"} {
		rope := valueOf[config](c, name)
		if cmp.Or(valueOf[string](rope, "rope_type"), valueOf[string](rope, "type")) == "yarn" {
			length = cmp.Or(rope.number("original_max_position_embeddings")*rope.number("factor"), length)
		}
	}
	return math.Floor(cmp.Or(c.number("model_max_length"), length))
}

// readLayerTypes counts the layers with a KV cache and those with a recurrent state. A layer with a sliding window counts
// in full, since the engines' pools serve all layers, and what it does not use serves further calls.
func (m *torchModel) readLayerTypes(c config) {
	heads := c.number("linear_num_value_heads", "mamba_n_heads", "mamba_num_heads")
	headWidth := c.number("linear_value_head_dim", "mamba_d_head", "mamba_head_dim")
	stateWidth := c.number("linear_key_head_dim", "mamba_d_state", "ssm_state_size", "state_size")
	// The state is a matrix for each head, and the inputs of the last few steps.
	const earlierInputs = 8
	if stateWidth > 0 {
		m.state = cmp.Or(heads*headWidth, 2*m.width) * (stateWidth + earlierInputs)
	}

	types := valueOf[[maxLayers]string](c, "layer_types")
	pattern := valueOf[string](c, "hybrid_override_pattern")
	switch interval := c.number("full_attention_interval", "attn_layer_period"); {
	case types[0] != "":
		for _, kind := range types[:int(m.layers)] {
			if !slices.Contains([]string{"linear_attention", "mamba", "conv"}, kind) {
				m.cachedLayers++
			}
		}
		m.recurrentLayers = math.Floor(m.layers) - m.cachedLayers
	case pattern != "":
		m.cachedLayers, m.recurrentLayers = float64(strings.Count(pattern, "*")), float64(strings.Count(pattern, "M"))
	case interval > 0:
		m.cachedLayers = math.Ceil(m.layers / interval)
		m.recurrentLayers = max(m.layers-m.cachedLayers, 0)
	default:
		// Every layer has both, if the model has both heads and a state. Most have only heads.
		m.cachedLayers, m.recurrentLayers = m.layers, m.layers
	}
}

func (m *torchModel) readTask(architecture, kind string) {
	isEncoder := strings.Contains(kind, "bert") || kind == "mpnet"
	// These two generate text, though their names end like those of the models that have no head.
	generates := strings.HasSuffix(architecture, "LMHeadModel") || strings.Contains(architecture, "Chat")
	switch {
	case strings.HasSuffix(architecture, "ForSequenceClassification"):
		m.task = weights.Rerank
	case isEncoder || strings.HasSuffix(architecture, "Model") && !generates:
		m.task = weights.Embed
	}
	if isEncoder {
		m.cachedLayers = 0
	}
}
