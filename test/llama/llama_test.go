//go:build llama

// Package llama_test calls llama.cpp's own server through /v1, with OpenAI's own client. Run it with "make test-llama".
package llama_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/llama"
)

const key, tokens = "sk-of-the-test", 32

var binaries harness.Binaries

func TestMain(m *testing.M) { os.Exit(harness.BuildAndRun(m, &binaries, "-race")) }

// connect makes a client that does not retry, which would hide a lost call.
func connect(url, key string) *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(url+"/v1"), option.WithAPIKey(key),
		option.WithMaxRetries(0), option.WithRequestTimeout(harness.Patience)))
}

// chat asks for the likeliest tokens, so that every call gets the same.
func chat(model string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model: model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello")},
		MaxTokens: openai.Int(tokens), Temperature: openai.Float(0),
	}
}

func stream(t *testing.T, client *openai.Client) (pieces []string) {
	t.Helper()
	chunks := client.Chat.Completions.NewStreaming(t.Context(), chat(llama.Model))
	defer chunks.Close()
	for chunks.Next() {
		if choices := chunks.Current().Choices; len(choices) > 0 && choices[0].Delta.Content != "" {
			pieces = append(pieces, choices[0].Delta.Content)
		}
	}
	harness.Must(t, chunks.Err())
	return pieces
}

func TestOpenAIsClientCallsLlamaServer(t *testing.T) {
	keyFile := filepath.Join(t.TempDir(), "key")
	harness.Must(t, os.WriteFile(keyFile, []byte(key), 0o600))
	p := llama.Start(t, binaries, "--openai-key-file", keyFile)
	client, want := connect(p.URL, key), stream(t, connect(llama.URL(t, p), key))
	if len(want) != tokens {
		t.Fatalf("the server itself streams %q", want)
	}

	t.Run("ModelIsListed", func(t *testing.T) {
		list, err := client.Models.List(t.Context())
		if err != nil || len(list.Data) != 1 || list.Data[0].ID != llama.Model {
			t.Errorf("the list is %+v, %v", list, err)
		}
		if model, err := client.Models.Get(t.Context(), llama.Model); err != nil || model.OwnedBy != llama.Function+".openfaas-fn" {
			t.Errorf("the model is %+v, %v", model, err)
		}
	})
	t.Run("StreamWakesItAndHasTheServersTokens", func(t *testing.T) {
		harness.Must(t, p.ScaleFunction(t.Context(), llama.Function, "", 0))
		p.AwaitEmpty(t)
		if got := stream(t, client); !slices.Equal(got, want) {
			t.Errorf("got %q, and not %q", got, want)
		}
	})
	t.Run("WholeReplyHasThemToo", func(t *testing.T) {
		reply, err := client.Chat.Completions.New(t.Context(), chat(llama.Model))
		if err != nil || len(reply.Choices) != 1 || reply.Choices[0].Message.Content != strings.Join(want, "") {
			t.Errorf("got %+v, %v, and not %q", reply, err, want)
		}
	})
	t.Run("TokensOfEveryAPIAreCounted", func(t *testing.T) {
		const messages = `"messages": [{"role": "user", "content": "Hello"}]`
		count := func() int { return int(harness.Sum(p.Metric(t, "faas_slice_function_time_between_tokens_seconds"))) }
		atStart := count()
		// The events that close a stream count as tokens, but those before the first token do not.
		for _, api := range []struct {
			path, prompt  string
			closingEvents int
		}{
			{"chat/completions", messages, 1}, {"completions", `"prompt": "Hello"`, 1},
			{"responses", `"input": "Hello"`, 4}, {"messages", messages, 3},
		} {
			before := count()
			request := p.Request(t, http.MethodPost, "/v1/"+api.path, fmt.Sprintf(`{"model": %q, %s, "stream": true,
				"return_progress": true, "temperature": 0, "max_tokens": %d, "max_output_tokens": %[3]d}`,
				llama.Model, api.prompt, tokens))
			request.Header.Set("Authorization", "Bearer "+key)
			reply, err := harness.Send(request)
			harness.Must(t, err)
			// Tokens that share a read with the first have no wait of their own, so there may be fewer.
			if got, most := count()-before, tokens-1+api.closingEvents; reply.Status != http.StatusOK || got > most {
				t.Errorf("%s has %d tokens after its first, and not up to %d:\n%s", api.path, got, most, reply.Body)
			}
		}
		if count() == atStart {
			t.Error("no token was counted")
		}
	})
	t.Run("ClientReadsOurErrors", func(t *testing.T) {
		refused := func(err error, status int, code, words string) {
			t.Helper()
			if e, ok := errors.AsType[*openai.Error](err); !ok || e.StatusCode != status || e.Code != code || !strings.Contains(e.Message, words) {
				t.Errorf("got %v, and not %d %s with %q", err, status, code, words)
			}
		}
		_, err := connect(p.URL, "sk-another").Chat.Completions.New(t.Context(), chat(llama.Model))
		refused(err, http.StatusUnauthorized, "invalid_api_key", "wrong")
		_, err = client.Chat.Completions.New(t.Context(), chat("huge"))
		refused(err, http.StatusNotFound, "model_not_found", `"huge"; use one of `+llama.Model)
		_, err = client.Audio.Transcriptions.New(t.Context(), openai.AudioTranscriptionNewParams{Model: "whisper", File: strings.NewReader("RIFF")})
		refused(err, http.StatusNotFound, "model_not_found", `"whisper"; use one of `+llama.Model)
	})
}
