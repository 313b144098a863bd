package weights

import (
	"strings"
	"testing"
)

func TestParseSource(t *testing.T) {
	sum := strings.Repeat("ab", 32)
	for text, want := range map[string]Source{
		"hf://Qwen/Qwen2.5-0.5B":                    {Repo: "Qwen/Qwen2.5-0.5B"},
		" HF://a/b/\n":                              {Repo: "a/b"},
		"hf://a/b@v1/q4/m.gguf":                     {Repo: "a/b", Revision: "v1", File: "q4/m.gguf"},
		"hf://a/b:Q8_0":                             {Repo: "a/b", File: "Q8_0"},
		"hf://a/b@refs%2Fpr%2F1":                    {Repo: "a/b", Revision: "refs/pr/1"},
		"https://example.com/m.gguf?download=true":  {URL: "https://example.com/m.gguf?download=true"},
		"http://h/m#SHA256=" + strings.ToUpper(sum): {URL: "http://h/m", SHA256: sum},
	} {
		if got, err := ParseSource(text); err != nil || got != want {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"hf://a", "hf://../b", "hf://a/b/../c", "hf://a/b@%zz", "https://", "https://u:p@h/m", "http://h/m#md5=1"} {
		if got, err := ParseSource(text); err == nil {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func FuzzSourceStaysInItsRepository(f *testing.F) {
	f.Add("hf://a/b@main/c/d.gguf")
	f.Add("https://example.com/a")
	f.Fuzz(func(t *testing.T, text string) {
		source, err := ParseSource(text)
		if err != nil || source.URL != "" {
			return
		}
		if !IsLocalPath(source.Repo) || strings.Count(source.Repo, "/") != 1 || source.File != "" && !IsLocalPath(source.File) {
			t.Errorf("%q gives %+v", text, source)
		}
	})
}

// Stores name their folders by the ID, so it must never change.
func TestIDStaysAsReleased(t *testing.T) {
	m := Manifest{Repo: "a/b", Commit: "1", Files: []File{{Path: "b", Size: 2, Checksum: "git:02"}, {Path: "a", Size: 1, Checksum: "sha256:01"}}}
	if id := m.ID(); id != "607591637ae8b8b0c690980bf894a4d6" {
		t.Errorf("the ID is %s", id)
	}
	unchecked := func(version string) string {
		return (&Manifest{URL: "http://h/m", Version: version, Files: []File{{Path: "m", Size: 1}}}).ID()
	}
	if unchecked("1") == unchecked("2") {
		t.Error("two versions of a file with no checksum have one ID")
	}
}
