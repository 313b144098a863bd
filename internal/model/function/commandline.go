package function

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// splitWords splits a command line, which is either a JSON list or words quoted as for a shell. No shell ever runs the
// words.
func splitWords(key, text string) (words []string, err error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "[") {
		words, err = splitList(key, text)
	} else {
		words, err = shellquote.Split(strings.ReplaceAll(text, "\r\n", "\n"))
		if err != nil {
			err = refusal.Invalid("%s: %.200q cannot be split into words; close its quotes", key, text)
		}
	}
	if slices.ContainsFunc(words, func(word string) bool { return strings.ContainsRune(word, 0) }) {
		err = refusal.Invalid("%s: it holds a NUL byte, which no process can be given; remove it", key)
	}
	return words, err
}

// splitList parses a JSON list of words. A number or a boolean becomes a word as it is written, as in ["--port", 8000].
func splitList(key, text string) (words []string, err error) {
	var items []json.RawMessage
	if err := json.Unmarshal([]byte(text), &items); err != nil {
		return nil, refusal.Invalid(`%s: it begins like a JSON list and is none (%v); `+
			`write it like ["--port", "8000"], and close its quotes`, key, err)
	}
	for _, item := range items {
		word := string(item)
		switch item[0] {
		case '"':
			_ = json.Unmarshal(item, &word) // This cannot fail, since the list that has item was valid JSON.
		case '[', '{', 'n':
			return nil, refusal.Invalid("%s: %.80s is not a word; put it in double quotes", key, item)
		}
		words = append(words, word)
	}
	return words, nil
}

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// maxSubstitutedBytes is more than Linux lets a command line have, so a command that reaches it cannot start anyway.
const maxSubstitutedBytes = 8 << 20

// Expand substitutes variables in words as the kubelet does in a command: $(VAR) becomes the variable's value if env
// has it, and $$ becomes $. Past maxSubstitutedBytes it stops, as many references to a long value would fill the memory.
func Expand(words []string, env map[string]string) (expanded []string) {
	substituted := 0
	for _, word := range words {
		expanded = append(expanded, variableReference.ReplaceAllStringFunc(word, func(match string) string {
			if match == "$$" {
				return "$"
			}
			if value, found := env[match[2:len(match)-1]]; found && substituted < maxSubstitutedBytes {
				substituted += len(value)
				return value
			}
			return match
		}))
	}
	return expanded
}

// Argv returns the command line of a host process, with its variables expanded. Where there is no command,
// fprocess takes its place.
func (f *Function) Argv(env map[string]string) ([]string, error) {
	argv := Expand(f.Server.Command, env)
	if len(argv) == 0 {
		words, err := splitWords("envProcess", f.Process())
		if err != nil {
			return nil, err
		}
		argv = expandProcess(words, env)
	}
	if len(argv) == 0 {
		return nil, refusal.Invalid("envProcess: it is missing; "+
			"set fprocess or %s to a command that serves HTTP on $port", KeyCommand)
	}
	return append(argv, Expand(f.Server.Args, env)...), nil
}
