package engine

import (
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Flags are the flags among a user's own words that faas-slice knows of. They are looked up by their first spelling.
type Flags struct {
	values map[string]string
	// words are the server's own arguments, without the program and whatever starts it.
	words []string
}

// Flags reads a user's own words. Where a flag is repeated the last counts, as it does for the servers.
func (e *Engine) Flags(own []string) Flags {
	f := Flags{values: map[string]string{}, words: own}
	if len(own) > 0 && !isFlag(own[0]) {
		f.words = e.afterProgram(own)
	}
	for i, word := range f.words {
		if !isFlag(word) {
			continue
		}
		written, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(f.words) && !isFlag(f.words[i+1]) {
			value = f.words[i+1]
		}
		if name := e.flagName(written); name != "" {
			f.values[name] = value
		}
	}
	return f
}

// afterProgram drops the server's program and all before it, so that the -c of "taskset -c 0 llama-server" is not taken
// for a context length. Where no word names the program, it drops the first word, and a shell's script.
func (e *Engine) afterProgram(words []string) []string {
	for i, word := range words {
		isValue := i > 0 && strings.HasPrefix(words[i-1], "--") && words[i-1] != "--"
		if path.Base(word) == e.Program && !isValue {
			return words[i+1:]
		}
	}
	if len(words) > 2 && strings.HasSuffix(words[0], "sh") && words[1] == "-c" {
		return words[3:]
	}
	return words[1:]
}

var flagStart = regexp.MustCompile(`^--?[a-zA-Z]`)

func isFlag(word string) bool { return flagStart.MatchString(word) }

// flagName gives the first spelling of a flag, or nothing if faas-slice does not know the flag.
func (e *Engine) flagName(written string) string {
	isLong := strings.HasPrefix(written, "--")
	if isLong {
		written = strings.ReplaceAll(written, "_", "-")
	}
	var begun []string
	for _, spellings := range e.spellings {
		if slices.Contains(spellings, written) {
			return spellings[0]
		}
		if slices.ContainsFunc(spellings, func(s string) bool { return strings.HasPrefix(s, written) }) {
			begun = append(begun, spellings[0])
		}
	}
	if e.abbreviates && isLong && len(begun) == 1 {
		return begun[0]
	}
	return ""
}

// Has tells whether the user has written a flag.
func (f Flags) Has(name string) bool {
	_, found := f.values[name]
	return found
}

// Text gives the word that follows a flag, or nothing.
func (f Flags) Text(name string) string { return f.values[name] }

// countSuffixes are those of vLLM and SGLang, for which 8k is 8000 and 8K is 8192.
var countSuffixes = map[string]float64{
	"k": 1e3, "m": 1e6, "g": 1e9, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30,
	"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30,
}

// Count gives a flag's value as a whole number. It reports false where the flag is missing, or its value is no number.
func (f Flags) Count(name string) (int, bool) {
	const most = 1 << 50
	text := strings.TrimSpace(f.values[name])
	digits := strings.TrimRight(text, "kmgKMGi")
	number, err := strconv.ParseFloat(digits, 64)
	if digits != text {
		number *= countSuffixes[text[len(digits):]]
	}
	if err != nil || math.IsNaN(number) || math.Abs(number) > most || digits != text && number == 0 {
		return 0, false
	}
	return int(number), true
}

// Positive gives a flag's value if that is a number above 0, and otherwise the fallback.
func (f Flags) Positive(name string, fallback int) int {
	if count, ok := f.Count(name); ok && count > 0 {
		return count
	}
	return fallback
}

// commandLine collects an engine's arguments, and leaves out the flags that the user has written.
type commandLine struct {
	own   Flags
	words []string
	// last comes after all other words, straight before the user's own arguments.
	last []string
}

// enable adds a flag that has no value.
func (c *commandLine) enable(name string) {
	if !c.own.Has(name) {
		c.words = append(c.words, name)
	}
}

// set adds a flag with its value, unless the value is empty.
func (c *commandLine) set(name, value string) {
	if !c.own.Has(name) && value != "" {
		c.words = append(c.words, name, value)
	}
}

// setCount adds a flag with a number, unless the number is 0.
func (c *commandLine) setCount(name string, count int) {
	if count > 0 {
		c.set(name, strconv.Itoa(count))
	}
}
