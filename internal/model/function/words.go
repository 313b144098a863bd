package function

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// splitWords reads a JSON list, or words that are quoted as for a shell. No shell sees them.
func splitWords(key, text string) (words []string, err error) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "[") {
		words, err = splitList(key, text)
	} else if words, err = shellquote.Split(strings.ReplaceAll(text, "\r\n", "\n")); err != nil {
		err = refusal.Invalid("%s: %.200q cannot be split into words; close its quotes", key, text)
	}
	if slices.ContainsFunc(words, func(word string) bool { return strings.ContainsRune(word, 0) }) {
		err = refusal.Invalid("%s: it holds a NUL byte, which no process can be given; remove it", key)
	}
	return words, err
}

// splitList takes numbers and booleans as they are written, as in ["--port", 8000].
func splitList(key, text string) (words []string, err error) {
	var items []json.RawMessage
	if err := json.Unmarshal([]byte(text), &items); err != nil {
		return nil, refusal.Invalid(`%s: it begins like a JSON list and is none (%v); write it like ["--port", "8000"], and close its quotes`, key, err)
	}
	for _, item := range items {
		word := string(item)
		switch item[0] {
		case '"':
			_ = json.Unmarshal(item, &word) // It has just been decoded.
		case '[', '{', 'n':
			return nil, refusal.Invalid("%s: %.80s is not a word; put it in double quotes", key, item)
		}
		words = append(words, word)
	}
	return words, nil
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Expand does what a kubelet does to a command: $(VAR) becomes the variable's value where there is one, and $$ becomes $.
func Expand(words []string, env map[string]string) (expanded []string) {
	for _, word := range words {
		expanded = append(expanded, reference.ReplaceAllStringFunc(word, func(match string) string {
			if match == "$$" {
				return "$"
			} else if value, found := env[match[2:len(match)-1]]; found {
				return value
			}
			return match
		}))
	}
	return expanded
}

// Argv gives a host process's words, with the variables of its command and arguments expanded. Those of fprocess are not.
func (f *Function) Argv(env map[string]string) ([]string, error) {
	argv := Expand(f.Server.Command, env)
	if len(argv) == 0 {
		var err error
		if argv, err = splitWords("envProcess", cmp.Or(f.Deployment.EnvProcess, f.Deployment.EnvVars["fprocess"])); err != nil {
			return nil, err
		}
	}
	if len(argv) == 0 {
		return nil, refusal.Invalid("envProcess: it is missing; set fprocess or %s to a command that serves HTTP on $port", KeyCommand)
	}
	return append(argv, Expand(f.Server.Args, env)...), nil
}
