// Package engine knows the model servers that faas-slice can set up by itself: their images, flags and paths. It does no I/O.
// Each engine has a file, which names the release that its facts hold for.
package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// DefaultContext caps the context of a model whose user names none. Many models are trained for over 100,000 tokens, and
// the KV cache for those would be larger than their weights.
const DefaultContext = 8192

// Engine is a model server.
type Engine struct {
	Name string
	// Format is that of the weights that it serves.
	Format weights.Format
	// Program is looked for on PATH, where the server may run as a host process.
	Program string

	// aliases are the other names that Parse accepts, as nameKey writes them.
	aliases []string
	// spellings lists each flag that faas-slice sets or reads. The first spelling is the one that the code uses.
	spellings [][]string
	// abbreviates says that the server takes any unambiguous beginning of a long flag, as Python's argparse does.
	abbreviates bool
	settings    func(Launch, *commandLine) Settings
	// imageName is a part of the names of its makers' images, and modules are what "python -m" starts it by.
	imageName string
	modules   []string
	slots     func(Server, Flags) Slots
}

// all lists the engines in order of preference.
var all = []*Engine{LlamaCpp, VLLM, SGLang}

// Parse finds an engine by its name, in any case and with any punctuation.
func Parse(text string) (*Engine, error) {
	var names []string
	for _, e := range all {
		if key := nameKey(text); key == nameKey(e.Name) || slices.Contains(e.aliases, key) {
			return e, nil
		}
		names = append(names, e.Name)
	}
	return nil, fmt.Errorf("%.80q is not an engine; write one of %s", text, strings.Join(names, ", "))
}

var withoutPunctuation = strings.NewReplacer(".", "", "-", "", "_", "", " ", "")

func nameKey(name string) string {
	return withoutPunctuation.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// For lists the engines that serve a format, in order of preference.
func For(format weights.Format) []*Engine {
	return slices.DeleteFunc(slices.Clone(all), func(e *Engine) bool { return e.Format != format })
}

// Launch says what a server is to serve, and where.
type Launch struct {
	// Model and Projector are paths as the server sees them. They may hold $(FAAS_SLICE_MODEL_DIR).
	Model, Projector string
	// ServedName is the model's name in OpenAI's API.
	ServedName string
	// FurtherNames are the other names that callers may send. Only vLLM refuses a name that it has not been told.
	FurtherNames []string
	// ContextLength is the most tokens of one call, or 0 where it is not known.
	ContextLength int
	// CacheBytes is the estimate of the KV cache, or 0 where there is none.
	CacheBytes int64
	Task       weights.Task
	// GPUs is the number of GPUs of each replica, or 0 for the CPU.
	GPUs int
	// Capped says that the function has a gpu_mem, so that even on several GPUs it may not fill the cards.
	Capped bool
	// Simulated says that the GPUs are simulated, OnHost that the server is a host process, and Parks that it may be parked.
	Simulated, OnHost, Parks bool
	// Own has the user's own words: those of the command, and then those of the arguments.
	Own []string
	// HasCommand says that Own begins with a command, so that the engine's arguments come after the user's words.
	HasCommand bool
}

// Settings are what an engine fills in.
type Settings struct {
	// Image is the pinned image, and Port is where the server listens in it. A host process uses neither.
	Image string
	Port  int
	// Command starts the server, and replaces the image's entry point. Args lack every flag that Launch.Own names.
	Command, Args []string
	Env           map[string]string
	ReadyPath     string
	PassivePaths  []string
	// ParkPath and WakePath are empty unless the server can move its own weights to host memory and back.
	ParkPath, WakePath string
	// AllowedPaths, where set, are the only paths that callers may reach. One that ends in /* covers all below it.
	AllowedPaths []string
	StartTimeout time.Duration
	// Notes are remarks for the function's status.
	Notes []string
}

// Settings works out how the engine is run.
func (e *Engine) Settings(l Launch) Settings {
	line := &commandLine{own: e.Flags(l.Own)}
	s := e.settings(l, line)

	host := "0.0.0.0"
	if l.OnHost {
		host = "127.0.0.1"
	}
	line.set("--host", host)
	line.set("--port", "$(port)")
	s.Args = append(line.words, line.last...)
	// Each engine answers /health with a 200 only once its model is loaded.
	s.ReadyPath = "/health"
	s.PassivePaths = []string{"/health", "/metrics"}
	return s
}
