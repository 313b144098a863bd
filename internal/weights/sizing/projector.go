package sizing

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// projector is the encoder with which a model in GGUF reads images or sound.
type projector struct {
	// size is that of its weights, and compute its working memory for the largest image that llama.cpp passes it.
	size, compute float64
}

// fixedProjectors scale every image, or each of its tiles, to the size that their file gives.
var fixedProjectors = []string{"mlp", "ldp", "ldpv2", "gemma3", "idefics3", "internvl", "llama4"}

func newProjector(h *ggufHeader) *projector {
	var p projector
	for _, tensor := range h.tensors {
		p.size += tensor.size
	}
	perPosition := func(prefix string) float64 {
		width := h.number(prefix + "embedding_length")
		return float32Bytes * (2*cmp.Or(h.number(prefix+"feed_forward_length"), 4*width) + 6*width)
	}

	kind := cmp.Or(h.texts["clip.projector_type"], h.texts["clip.vision.projector_type"])
	patches := math.Pow(h.number("clip.vision.image_size")/max(h.number("clip.vision.patch_size"), 1), 2)
	switch {
	case slices.Contains(fixedProjectors, kind):
	case strings.HasPrefix(kind, "qwen") || kind == "glm4v":
		// These make up to 4,096 tokens of an image, each from four patches.
		patches = 4 * 4096
	default:
		patches = max(patches, 4096)
	}
	p.compute = patches * perPosition("clip.vision.")
	if h.number("clip.vision.n_wa_pattern") > 0 {
		// Attention within windows needs a mask of every pair of patches.
		p.compute += patches * patches * (float32Bytes + float16Bytes)
	}
	// Sound is read 30 seconds at a time, which are 3,000 frames.
	p.compute += 3000 * perPosition("clip.audio.")
	return &p
}
