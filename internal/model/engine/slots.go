package engine

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// mostSlots is more than any server batches. A larger number is a slip, and counts as unknown.
const mostSlots = 1 << 16

// Slots is how many calls a model server works on at once. It queues the others itself, in the order of their arrival.
type Slots struct {
	// Most is the number that the server's flags allow, or 0 where they do not tell.
	Most int
	// Exact says that the server always serves that many. vLLM and SGLang serve fewer while their KV cache is full.
	Exact bool
}

// Server is what is known of how a server is started.
type Server struct {
	// Engine is nil unless the user has named it.
	Engine *Engine
	Image  string
	// Words is the command line, with its variables expanded. It lacks the program where the image supplies that.
	Words []string
	Env   map[string]string
}

// Slots reads the number of slots from a server's flags. Too low a number would cost throughput, so it gives none where
// something that it cannot see, such as a script, may set the flag.
func (s Server) Slots() Slots {
	if s.Engine == nil {
		i := slices.IndexFunc(all, s.plainlyRuns)
		if i < 0 {
			return Slots{}
		}
		s.Engine = all[i]
	}
	slots := s.Engine.slots(s, s.Engine.Flags(s.Words))
	if slots.Most <= 0 || slots.Most > mostSlots {
		return Slots{}
	}
	return slots
}

// plainlyRuns reports whether the words are given straight to an engine's program.
func (s Server) plainlyRuns(e *Engine) bool {
	program := s.Words
	if firstFlag := slices.IndexFunc(s.Words, isFlag); firstFlag >= 0 {
		program = s.Words[:firstFlag]
	}
	if len(program) == 0 {
		return strings.Contains(s.Image, e.imageName)
	}
	return slices.ContainsFunc(s.Words, func(word string) bool { return slices.Contains(e.modules, word) }) ||
		slices.ContainsFunc(program, func(word string) bool { return path.Base(word) == e.Program })
}

func llamaServerSlots(s Server, flags Flags) Slots {
	// Without a model, llama-server is a router that starts a server for each of several models.
	if !flags.Has("--model") && s.Env["LLAMA_ARG_MODEL"] == "" && s.Env["LLAMA_ARG_HF_REPO"] == "" {
		return Slots{}
	}
	written := s.Env["LLAMA_ARG_N_PARALLEL"]
	if flags.Has("--parallel") {
		written = flags.Text("--parallel")
	}
	count, err := strconv.Atoi(strings.TrimSpace(written))
	leftOpen := written == "" || err == nil && count < 0
	if leftOpen && s.plainlyRuns(s.Engine) {
		count = llamaDefaultSlots
	}
	return Slots{Most: count, Exact: true}
}

// vllmSlots multiplies the flag, which holds for each copy of the model.
func vllmSlots(_ Server, flags Flags) Slots {
	return Slots{Most: min(flags.Positive("--max-num-seqs", 0), mostSlots+1) * copiesOfModel(flags)}
}

// sglangSlots multiplies the flag as vllmSlots does. With --enable-dp-attention, SGLang divides it among the copies.
func sglangSlots(_ Server, flags Flags) Slots {
	most := min(flags.Positive("--max-running-requests", 0), mostSlots+1)
	if flags.Has("--enable-dp-attention") {
		return Slots{Most: most}
	}
	return Slots{Most: most * copiesOfModel(flags)}
}

func copiesOfModel(flags Flags) int { return min(flags.Positive("--data-parallel-size", 1), mostSlots) }
