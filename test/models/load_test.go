//go:build models

package models_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const (
	plainHTTP    = "plain HTTP"
	openAIClient = "OpenAI's client"
)

// caller calls one function through one client, and sends each call when the last has ended.
type caller struct{ function, client string }

// callers has no OpenAI client for ResNet-50, since that API has no call that classifies a picture.
var callers = []caller{
	{resnet, plainHTTP},
	{embeddings, plainHTTP}, {embeddings, openAIClient},
	{whisper, plainHTTP}, {whisper, openAIClient},
	{llama, plainHTTP}, {llama, openAIClient},
}

// tally counts a caller's calls.
type tally struct {
	equal, different, lost int
	largestDifference      float64
}

// load keeps all the callers busy, and compares every answer with the direct one.
type load struct {
	t      *testing.T
	asked  []question
	direct []answer
	// stop lets the calls in flight end, and returns once they are counted. Call it before the test ends.
	stop func()

	mu      sync.Mutex // guards tallies
	tallies map[caller]tally
}

func startLoad(t *testing.T, p *harness.Local, asked []question, direct []answer) *load {
	t.Helper()
	l := &load{t: t, asked: asked, direct: direct, tallies: map[caller]tally{}}
	script := python(t, "openai_callers.py", p.URL+"/v1", asJSON(t, asked))
	script.Stderr = os.Stderr
	input, inputErr := script.StdinPipe()
	outcomes, outputErr := script.StdoutPipe()
	harness.Must(t, errors.Join(inputErr, outputErr, script.Start()))

	var (
		running sync.WaitGroup
		stopped atomic.Bool
	)
	running.Go(func() { l.readOutcomes(outcomes) })
	for _, c := range callers {
		if c.client == plainHTTP {
			running.Go(func() { l.keepCalling(p.URL, c.function, &stopped) })
		}
	}
	l.stop = sync.OnceFunc(func() {
		stopped.Store(true)
		closeErr := input.Close()
		running.Wait()
		if err := errors.Join(closeErr, script.Wait()); err != nil {
			t.Errorf("openai_callers.py: %v", err)
		}
	})
	return l
}

// keepCalling asks the function's questions in turn, until the load is stopped or a call is lost.
func (l *load) keepCalling(provider, function string, stopped *atomic.Bool) {
	for i := 0; !stopped.Load(); i = (i + 1) % len(l.asked) {
		if l.asked[i].Function != function {
			continue
		}
		got, err := askByHTTP(context.WithoutCancel(l.t.Context()), provider, l.asked[i])
		l.count(plainHTTP, i, got, err)
		if err != nil {
			return
		}
	}
}

// readOutcomes counts the calls that openai_callers.py reports.
func (l *load) readOutcomes(outcomes io.Reader) {
	for lines := json.NewDecoder(outcomes); lines.More(); {
		var outcome struct {
			Question int
			Answer   answer
			Error    string
		}
		if err := lines.Decode(&outcome); err != nil {
			l.t.Errorf("reading from openai_callers.py: %v", err)
			return
		}
		var err error
		if outcome.Error != "" {
			err = errors.New(outcome.Error)
		}
		l.count(openAIClient, outcome.Question, outcome.Answer, err)
	}
}

func (l *load) count(client string, index int, got answer, callErr error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	q := l.asked[index]
	c := caller{q.Function, client}
	sum := l.tallies[c]
	difference, err := compare(q, got, l.direct[index])
	switch {
	case callErr != nil:
		sum.lost++
		l.t.Errorf("a call to %s by %s was lost: %v", q.Function, client, callErr)
	case err != nil:
		sum.different++
		l.t.Errorf("%s, asked %q by %s: %v", q.Function, q.Input, client, err)
	default:
		sum.equal++
	}
	sum.largestDifference = max(sum.largestDifference, difference)
	l.tallies[c] = sum
}

func (l *load) snapshot() map[caller]tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.tallies)
}

// awaitAnswers waits until every caller has had that many more answers.
func (l *load) awaitAnswers(more int) {
	l.t.Helper()
	before := l.snapshot()
	eventually(l.t, func() error {
		now := l.snapshot()
		behind := slices.IndexFunc(callers, func(c caller) bool { return now[c].equal < before[c].equal+more })
		if behind >= 0 {
			return fmt.Errorf("%v has had fewer than %d answers", callers[behind], more)
		}
		return nil
	})
}

// answered gives the number of equal answers so far.
func (l *load) answered() (count int) {
	for _, sum := range l.snapshot() {
		count += sum.equal
	}
	return count
}

func (l *load) report() {
	tallies := l.snapshot()
	for _, c := range callers {
		sum := tallies[c]
		l.t.Logf("%s by %s: %d answers equal, %d different, %d calls lost; largest difference %.1e",
			c.function, c.client, sum.equal, sum.different, sum.lost, sum.largestDifference)
	}
}
