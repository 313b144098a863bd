//go:build models

package models_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/weights"
)

// question is one input for one function.
type question struct {
	Function string `json:"function"`
	// Input is a text, or the path of a picture or a recording.
	Input string `json:"input"`
	// sensible is a part of the text that a trained model answers, and that random weights would not.
	sensible string
}

// answer is what is compared of a reply. Its numbers are a class's probability, a vector, or each token's probability.
type answer struct {
	Text    string    `json:"text"`
	Numbers []float64 `json:"numbers"`
}

// tolerance is how far rounding may move a number. The PyTorch models compute in fp32. llama.cpp's attention works in
// fp16, so its probabilities vary with which calls share a batch, and with how much of a prompt it has cached.
var tolerance = map[string]float64{resnet: 1e-5, embeddings: 1e-5, llama: 0.01}

// The first two of these sentences mean the same, with no word in common.
const (
	sentence   = "A man is playing the guitar."
	paraphrase = "Someone performs music on an instrument."
	unrelated  = "The train to the airport is late."
)

// palace is ImageNet's number for that class.
const palace = "698"

func questions(t *testing.T) []question {
	t.Helper()
	// scikit-learn comes with two photographs.
	const findPhotos = "import importlib.util as u; print(u.find_spec('sklearn').submodule_search_locations[0], end='')"
	photos := filepath.Join(string(output(t, python(t, "-c", findPhotos))), "datasets", "images")
	return []question{
		{resnet, filepath.Join(photos, "china.jpg"), palace},
		// ImageNet has no class for a dahlia. The model is unsure of it, so its score shows any change in the pixels.
		{resnet, filepath.Join(photos, "flower.jpg"), ""},
		{embeddings, sentence, ""},
		{embeddings, paraphrase, ""},
		{embeddings, unrelated, ""},
		{whisper, speak(t, "Thank you very much for your help."), "very much for your help"},
		{whisper, speak(t, "Please open the window."), "open the window"},
		{llama, "What is the capital of France?", "Paris"},
		{llama, "What is the capital of Japan?", "Tokyo"},
	}
}

// speak gives a WAV file in which the text is read aloud.
func speak(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "speech.wav")
	output(t, exec.CommandContext(t.Context(), "espeak-ng", "-v", "en-us", "-s", "140", "-w", path, text))
	return path
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	harness.Must(t, err)
	return string(text)
}

// directAnswers runs the models with no provider and none of the examples' code.
func directAnswers(t *testing.T, asked []question) []answer {
	t.Helper()
	var answers []answer
	harness.Must(t, json.Unmarshal(output(t, python(t, "reference.py", asJSON(t, asked), weights.ChatModel(t))), &answers))
	if len(answers) != len(asked) {
		t.Fatalf("there are %d direct answers to %d questions", len(answers), len(asked))
	}
	return answers
}

// compare gives the largest difference between the numbers, and an error unless the answers are equal within rounding.
func compare(q question, got, want answer) (float64, error) {
	if got.Text != want.Text || len(got.Numbers) != len(want.Numbers) {
		return 0, fmt.Errorf("the answer is %q with %d numbers, and the direct one is %q with %d",
			got.Text, len(got.Numbers), want.Text, len(want.Numbers))
	}
	largest := 0.0
	for i := range got.Numbers {
		largest = max(largest, math.Abs(got.Numbers[i]-want.Numbers[i]))
	}
	if math.IsNaN(largest) || largest > tolerance[q.Function] {
		return largest, fmt.Errorf("a number differs by %g from the direct one, and %g is allowed", largest, tolerance[q.Function])
	}
	return largest, nil
}

func answersMakeSense(t *testing.T, p *harness.Local, asked []question) {
	vectors := map[string][]float64{}
	for _, q := range asked {
		got, err := askByHTTP(t.Context(), p.URL, q)
		harness.Must(t, err)
		if !strings.Contains(got.Text, q.sensible) {
			t.Errorf("%s answers %q with %q, which lacks %q", q.Function, q.Input, got.Text, q.sensible)
		}
		vectors[q.Input] = got.Numbers
	}
	similarity := func(other string) (cosine float64) {
		for i, number := range vectors[sentence] {
			cosine += number * vectors[other][i]
		}
		return cosine
	}
	if near, far := similarity(paraphrase), similarity(unrelated); near < far+0.3 {
		t.Errorf("the paraphrase has a similarity of %.2f, and the unrelated sentence one of %.2f", near, far)
	}
}
