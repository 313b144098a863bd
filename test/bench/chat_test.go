package bench_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/test/internal/chattext"
)

// chatRequest is the body of a chat completion, but for the model's name.
type chatRequest struct {
	Messages  []chattext.Message `json:"messages"`
	MaxTokens int                `json:"max_tokens"`
	Stream    bool               `json:"stream"`
	// Temperature stays 0, so that a real model gives every contender the same replies.
	Temperature int `json:"temperature"`
}

// encode returns the JSON of the request without its closing brace, so that each contender can add its model's name.
func (r chatRequest) encode() []byte {
	text, _ := json.Marshal(r) // Strings and numbers always marshal.
	return text[:len(text)-1]
}

var chatClient = &http.Client{
	Timeout:   5 * time.Minute,
	Transport: &http.Transport{MaxIdleConnsPerHost: 2000, IdleConnTimeout: 30 * time.Second, DisableCompression: true},
}

// post sends an encoded request to one of the balancers. It passes onData each event of a stream, or the whole reply.
func (e entrant) post(ctx context.Context, balancer int, encoded []byte, onData func(data []byte)) error {
	body := slices.Concat(encoded, []byte(`,"model":"`+e.model+`"}`))
	url := e.balancers[balancer].url + "/v1/chat/completions"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	e.sent.Add(1)
	response, err := chatClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") || response.StatusCode != http.StatusOK {
		whole, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %.200s", response.Status, whole)
		}
		onData(whole)
		return err
	}
	lines, done := bufio.NewScanner(response.Body), false
	for lines.Scan() {
		data, isEvent := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if string(data) == "[DONE]" {
			done = true
		} else if isEvent {
			onData(data)
		}
	}
	if !done {
		return errors.Join(errors.New("the stream was cut short"), lines.Err())
	}
	return lines.Err()
}

// outcome is what a caller saw of one call. Its times are in milliseconds from when the call was due.
type outcome struct {
	call         llm.Call
	first, total float64
	cachedTokens int
	err          error
}

func timeToFirstToken(o outcome) float64 { return o.first }
func callTime(o outcome) float64         { return o.total }

// askTestServer makes one call, and checks that every token of its reply arrives.
func (e entrant) askTestServer(ctx context.Context, balancer int, call llm.Call, encoded []byte, due time.Time) outcome {
	o, tokens := outcome{call: call}, 0
	var usageErr error
	err := e.post(ctx, balancer, encoded, func(data []byte) {
		if tokens == 0 {
			o.first = msSince(due)
		}
		tokens += bytes.Count(data, []byte(chattext.Token))
		if tokens == call.OutputTokens && bytes.Contains(data, []byte(`"usage"`)) {
			var reply struct {
				Usage struct {
					Details struct {
						Cached int `json:"cached_tokens"`
					} `json:"prompt_tokens_details"`
				}
			}
			usageErr = json.Unmarshal(data, &reply)
			o.cachedTokens = reply.Usage.Details.Cached
		}
	})
	o.total, o.err = msSince(due), errors.Join(err, usageErr)
	if o.err == nil && tokens != call.OutputTokens {
		o.err = fmt.Errorf("%d tokens of %d arrived", tokens, call.OutputTokens)
	}
	return o
}

// outcomes are one contender's calls.
type outcomes []outcome

func (all outcomes) mean(value func(outcome) float64) (mean float64) {
	for _, o := range all {
		mean += value(o) / float64(len(all))
	}
	return mean
}

func (all outcomes) p99(value func(outcome) float64) float64 {
	values := make([]float64, len(all))
	for i, o := range all {
		values[i] = value(o)
	}
	slices.Sort(values)
	return values[len(values)*99/100]
}

// cachedShare is the share of all prompts' tokens that the replicas found in their caches.
func (all outcomes) cachedShare() float64 {
	return all.mean(func(o outcome) float64 { return float64(o.cachedTokens) }) /
		all.mean(func(o outcome) float64 { return float64(o.call.InputTokens) })
}

// mustSucceed fails the benchmark if any call failed, since the figures of a contender that drops calls mean little.
func (all outcomes) mustSucceed(b *testing.B, name string) {
	failed := slices.DeleteFunc(slices.Clone(all), func(o outcome) bool { return o.err == nil })
	if len(failed) > 0 {
		b.Errorf("%s: %d of %d calls failed, the first with: %v", name, len(failed), len(all), failed[0].err)
	}
}

// replayTrace sends every entrant the same calls when they are due, whatever became of earlier ones. Seeded chance picks
// each call's balancer. The result, by the entrants' names, leaves out the calls that were due during the warm-up.
func replayTrace(b *testing.B, entrants []entrant, calls []llm.Call, streamed bool, warmUp time.Duration) map[string]outcomes {
	// Each entrant runs this much behind the one before it, so that the copies of one call do not compete for the cores.
	const stagger = 17 * time.Millisecond
	defer chatClient.CloseIdleConnections()
	var (
		running sync.WaitGroup
		results = map[string]outcomes{}
		// Each queue has the bodies of an entrant's next calls, which are encoded once for all and ahead of time.
		queues []chan []byte
		start  = time.Now().Add(200 * time.Millisecond)
	)
	for place, e := range entrants {
		own, queue, random := make(outcomes, len(calls)), make(chan []byte, 256), rand.New(rand.NewPCG(1, 2))
		results[e.name], queues = own, append(queues, queue)
		running.Go(func() {
			for i, call := range calls {
				encoded, balancer := <-queue, random.IntN(len(e.balancers))
				due := start.Add(call.At + time.Duration(place)*stagger)
				time.Sleep(time.Until(due))
				running.Go(func() { own[i] = e.askTestServer(b.Context(), balancer, call, encoded, due) })
			}
		})
	}
	for _, call := range calls {
		encoded := chatRequest{Messages: chattext.Messages(call), MaxTokens: call.OutputTokens, Stream: streamed}.encode()
		for _, queue := range queues {
			queue <- encoded
		}
	}
	running.Wait()

	for name, all := range results {
		all.mustSucceed(b, name)
		results[name] = slices.DeleteFunc(all, func(o outcome) bool { return o.call.At < warmUp })
	}
	return results
}
