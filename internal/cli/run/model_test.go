package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

func TestModelIsReadAsPeopleWriteIt(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.MkdirAll(filepath.Join(dir, "acme", "Own Model"), 0o700); err != nil {
		t.Fatal(err)
	}
	const page = "https://huggingface.co/acme/Tiny-1.5B-GGUF"
	for text, want := range map[string]string{
		" hf://acme/Tiny-1.5B-GGUF/ ":  "hf://acme/Tiny-1.5B-GGUF as tiny-1-5b",
		"acme/tiny@v2":                 "hf://acme/tiny@v2 as tiny",
		"hf.co/acme/tiny-GGUF:Q8_0":    "hf://acme/tiny-GGUF/Q8_0 as tiny-q8-0",
		"acme/Own Model":               "file://" + dir + "/acme/Own Model as own-model",
		page + "?library=transformers": "hf://acme/Tiny-1.5B-GGUF as tiny-1-5b",
		page + "/tree/main":            "hf://acme/Tiny-1.5B-GGUF as tiny-1-5b",
		page + "/resolve/refs%2Fpr%2F1/q/a%20b-00001-of-00002.gguf?download=true": "hf://acme/Tiny-1.5B-GGUF@refs%2Fpr%2F1/q/a b-00001-of-00002.gguf as a-b",
		"https://example.com/模型.gguf?signature=x":                                 "https://example.com/模型.gguf?signature=x as model",

		"models/typo.gguf": `"models/typo.gguf": no such file`,
		"./acme/typo":      `"./acme/typo": no such file`,
		"llama3":           `"llama3": no such file or directory; write hf://ORG/REPO`,
		"hf://acme":        `the model: "acme" is not a repository's name`,
		"s3://bucket/m":    "no model is read from s3://",
	} {
		m, err := ParseModel(text)
		if err != nil && !strings.HasPrefix(err.Error(), want) || err == nil && m.Text+" as "+m.FunctionName() != want {
			t.Errorf("%q gives %s as %s, %v", text, m.Text, m.FunctionName(), err)
		}
	}
}

func FuzzAcceptedModelMakesAValidFunction(f *testing.F) {
	for _, text := range []string{"hf://a/b@c/d.gguf", "a/_:b", "https://hf.co/a/b/blob/c/d", "http://a/" + strings.Repeat("x-", 50), "/"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ParseModel(text)
		if err != nil {
			return
		}
		if err := function.CheckName("name", m.FunctionName()); err != nil {
			t.Error(err)
		}
		if source, err := weights.ParseSource(m.Text); m.Source != nil && (err != nil || source != *m.Source) {
			t.Errorf("a provider reads %q as %+v, %v", m.Text, source, err)
		}
	})
}

func TestSnapshotInTheHubsCacheIsNamedByItsRepository(t *testing.T) {
	if name := (Model{Path: "/hub/models--acme--Tiny-1B/snapshots/12fd25f7"}).FunctionName(); name != "tiny-1b" {
		t.Errorf("it is named %s", name)
	}
}
