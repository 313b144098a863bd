//go:build models

package models_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"mime/multipart"
	"net/http"
	"os"
	"strconv"
)

// chatTokens is the length of a chat reply, here and in the Python scripts. It stops short of the token that ends
// a reply, whose probability llama-server leaves out of a stream.
const chatTokens = 7

var client = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

// askByHTTP makes one call through the provider, as curl would. Go never repeats a POST, so a lost call shows.
func askByHTTP(ctx context.Context, provider string, q question) (answer, error) {
	ask := map[string]func(context.Context, string, string) (answer, error){
		resnet: classify, embeddings: embed, whisper: transcribe, llama: chat,
	}
	return ask[q.Function](ctx, provider, q.Input)
}

func classify(ctx context.Context, provider, path string) (answer, error) {
	picture, err := os.ReadFile(path)
	if err != nil {
		return answer{}, err
	}
	var reply struct {
		Class int
		Score float64
	}
	err = post(ctx, provider+"/function/"+resnet, "image/jpeg", picture, &reply)
	return answer{strconv.Itoa(reply.Class), []float64{reply.Score}}, err
}

func embed(ctx context.Context, provider, text string) (answer, error) {
	var reply struct {
		Data [1]struct{ Embedding []float64 }
	}
	err := postJSON(ctx, provider+"/v1/embeddings", map[string]any{"model": "embeddings", "input": text}, &reply)
	return answer{Numbers: reply.Data[0].Embedding}, err
}

func transcribe(ctx context.Context, provider, path string) (answer, error) {
	recording, err := os.ReadFile(path)
	if err != nil {
		return answer{}, err
	}
	return upload(ctx, provider, recording, map[string]string{"language": "en"})
}

// upload puts the model's name after the file, where OpenAI's Python client puts it before.
func upload(ctx context.Context, provider string, recording []byte, fields map[string]string) (answer, error) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", "speech.wav")
	if err != nil {
		return answer{}, err
	}
	_, err = file.Write(recording)
	for name, value := range fields {
		err = errors.Join(err, form.WriteField(name, value))
	}
	if err := errors.Join(err, form.WriteField("model", "whisper"), form.Close()); err != nil {
		return answer{}, err
	}
	var reply answer
	err = post(ctx, provider+"/v1/audio/transcriptions", form.FormDataContentType(), body.Bytes(), &reply)
	return reply, err
}

func chat(ctx context.Context, provider, prompt string) (answer, error) {
	var reply struct {
		Choices [1]struct {
			Message  struct{ Content string }
			Logprobs struct{ Content []struct{ Logprob float64 } }
		}
	}
	err := postJSON(ctx, provider+"/v1/chat/completions", map[string]any{
		"model": "llama", "messages": []map[string]string{{"role": "user", "content": prompt}},
		"max_tokens": chatTokens, "temperature": 0, "logprobs": true,
	}, &reply)
	got := answer{Text: reply.Choices[0].Message.Content}
	for _, token := range reply.Choices[0].Logprobs.Content {
		got.Numbers = append(got.Numbers, math.Exp(token.Logprob))
	}
	return got, err
}

func postJSON(ctx context.Context, url string, call, reply any) error {
	body, err := json.Marshal(call)
	if err != nil {
		return err
	}
	return post(ctx, url, "application/json", body, reply)
}

func post(ctx context.Context, url, contentType string, body []byte, reply any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, text)
	}
	return json.Unmarshal(text, reply)
}
