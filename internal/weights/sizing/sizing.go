// Package sizing works out how much GPU memory an engine takes for a model. It reads only the headers of the weights and
// their small configuration files, so the files may be far away.
//
// Sizes are float64 throughout, so that no product of a damaged header's numbers can overflow.
package sizing

import (
	"errors"
	"fmt"
	"io/fs"
	"math"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// maxLayers and maxContext are far above any real model's. maxGPUs is above any node's.
	maxLayers  = 1024
	maxContext = 1 << 30
	maxGPUs    = 1024

	mib = float64(slice.MiB)
	gib = float64(slice.GiB)
)

// Options say how a model is served.
type Options struct {
	// Engine is by default the first that serves the model's format.
	Engine *engine.Engine
	// ContextLength is the most tokens of one call, or 0 for the default. A flag in Own comes first.
	ContextLength int
	// GPUs is the number of GPUs of a replica. For 0, the CPU, the estimate is that for one GPU.
	GPUs int
	// Own has the user's own words of the command and the arguments.
	Own []string
}

// Model is what the headers say of a model. It is safe for concurrent use.
type Model struct {
	format weights.Format
	shape  interface {
		need(o Options, own engine.Flags) (estimate, error)
	}
}

// estimate is a weights.Need in floating point.
type estimate struct {
	weights, cache, compute, runtime float64
	context                          int
	task                             weights.Task
}

func (e estimate) total() float64 { return e.weights + e.cache + e.compute + e.runtime }

// Estimate reads a model, and works out its need.
func Estimate(files fs.FS, m *weights.Manifest, o Options) (weights.Need, error) {
	model, err := Read(files, m)
	if err != nil {
		return weights.Need{}, err
	}
	return model.Need(o)
}

// Read reads the headers of a manifest's files, each once. It may have several files open at a time.
func Read(files fs.FS, m *weights.Manifest) (*Model, error) {
	model := &Model{format: m.Format}
	var err error
	switch m.Format {
	case weights.GGUF:
		model.shape, err = readLlamaModel(files, m)
	case weights.Safetensors:
		model.shape, err = readTorchModel(files, m)
	default:
		err = errors.New("it has neither a GGUF file, nor safetensors with a config.json; name weights in one of these formats")
	}
	if err != nil {
		return nil, err
	}
	return model, nil
}

// Need works out the memory on each GPU. Where the GPUs get unequal parts, it is that of the fullest.
func (m *Model) Need(o Options) (weights.Need, error) {
	fitting := engine.For(m.format)[0]
	if o.Engine == nil {
		o.Engine = fitting
	}
	switch {
	case o.Engine.Format != m.format:
		return weights.Need{}, fmt.Errorf("the weights are in the format %s, and %s serves %s; use the engine %s",
			m.format, o.Engine.Name, o.Engine.Format, fitting.Name)
	case o.GPUs < 0 || o.GPUs > maxGPUs:
		return weights.Need{}, fmt.Errorf("%d is not a number of GPUs; ask for at most %d", o.GPUs, maxGPUs)
	}
	e, err := m.shape.need(o, o.Engine.Flags(o.Own))
	if err != nil {
		return weights.Need{}, err
	}
	if e.context < 1 || e.context > maxContext {
		return weights.Need{}, fmt.Errorf("%d tokens is not a context length; ask for 1 to %d", e.context, maxContext)
	}
	const pib = 1 << 50
	if total := e.total(); math.IsNaN(total) || total > pib {
		return weights.Need{}, errors.New("it would need over a PiB of memory; " +
			"check the context length and the arguments, and that the model's files are not damaged")
	}
	whole := func(size float64) slice.Bytes { return slice.Bytes(math.Ceil(size)) }
	return weights.Need{
		Weights: whole(e.weights), Cache: whole(e.cache), Compute: whole(e.compute), Runtime: whole(e.runtime),
		ContextLength: e.context, GPUs: max(o.GPUs, 1), Task: e.task,
	}, nil
}

// cappedContext gives the context length for a user who names none. trained is 0 where the model does not say.
func cappedContext(trained float64, limit int) int {
	if trained < 1 {
		return limit
	}
	return int(min(trained, float64(limit)))
}

// roundUp rounds a count up to a multiple of step.
func roundUp(count, step float64) float64 { return math.Ceil(count/step) * step }
