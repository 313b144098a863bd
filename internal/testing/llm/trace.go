package llm

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"
)

// BlockTokens is the number of tokens in one block of a prompt, as in Mooncake's traces.
const BlockTokens = 512

// Call is one call to a language model.
type Call struct {
	// At is when the call arrives, from the start of its trace.
	At time.Duration
	// Blocks has an ID for each BlockTokens tokens of the prompt. Equal IDs mean equal prompts up to the end of that block.
	Blocks                    []uint64
	InputTokens, OutputTokens int
}

// ReadTrace reads a trace in Mooncake's format, which has one JSON object for each call. A name that ends in .gz is
// decompressed.
func ReadTrace(path string) (calls []Call, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source := io.Reader(file)
	if strings.HasSuffix(path, ".gz") {
		if source, err = gzip.NewReader(file); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	for decoder := json.NewDecoder(source); decoder.More(); {
		var line struct {
			Milliseconds float64  `json:"timestamp"`
			Input        int      `json:"input_length"`
			Output       int      `json:"output_length"`
			Blocks       []uint64 `json:"hash_ids"`
		}
		if err := decoder.Decode(&line); err != nil {
			return nil, fmt.Errorf("%s: call %d: %w", path, len(calls)+1, err)
		}
		calls = append(calls, Call{
			At: seconds(line.Milliseconds / 1000), Blocks: line.Blocks, InputTokens: line.Input, OutputTokens: max(line.Output, 1),
		})
	}
	if len(calls) == 0 {
		return nil, fmt.Errorf("%s has no calls", path)
	}
	return calls, nil
}

// Conversations makes a trace of a chat service, with about three calls a second. All prompts share their first block.
// A conversation opens with a prompt of about 6,000 tokens. After each turn it goes on with a chance of one in two, about
// two minutes later, with its whole history and about 1,000 new tokens. Replies have about 300 tokens. All of those figures
// are medians of log-normal distributions.
func Conversations(seed uint64, length time.Duration) (calls []Call) {
	const conversationsPerSecond, longestPrompt = 1.6, 120_000
	random := rand.New(rand.NewPCG(seed, 0))
	around := func(median, sigma float64) float64 { return median * math.Exp(sigma*random.NormFloat64()) }
	lastID := uint64(0)
	for start := time.Duration(0); start < length; start += seconds(random.ExpFloat64() / conversationsPerSecond) {
		call := Call{At: start, Blocks: []uint64{0}, InputTokens: BlockTokens + int(around(6000, 1))}
		for more := true; more && call.At < length && call.InputTokens <= longestPrompt; more = random.IntN(2) == 0 {
			for len(call.Blocks)*BlockTokens < call.InputTokens {
				lastID++
				call.Blocks = append(call.Blocks, lastID)
			}
			call.OutputTokens = 1 + int(around(300, 0.6))
			calls = append(calls, call)
			// The last block was not full, so the next turn changes it.
			call.Blocks = slices.Clone(call.Blocks[:call.InputTokens/BlockTokens])
			call.InputTokens += call.OutputTokens + int(around(1000, 1))
			call.At += seconds(around(120, 1))
		}
	}
	slices.SortStableFunc(calls, func(a, b Call) int { return cmp.Compare(a.At, b.At) })
	return calls
}

// Poisson makes a trace of calls that arrive at random. next gives each call's prompt and the length of its reply.
func Poisson(seed uint64, perSecond float64, length time.Duration, next func(*rand.Rand) Call) (calls []Call) {
	random := rand.New(rand.NewPCG(seed, 1))
	for at := time.Duration(0); at < length; at += seconds(random.ExpFloat64() / perSecond) {
		call := next(random)
		call.At = at
		calls = append(calls, call)
	}
	return calls
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
