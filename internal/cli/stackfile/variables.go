package stackfile

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/drone/envsubst"
	"go.yaml.in/yaml/v3"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file finds out which ${VAR} an error comes from. A document is parsed a second time, with a mark in the place of
// each variable's value. The marks show which nodes the variables went into, whatever anchors and nesting there are.

const (
	// A mark is one character of Unicode's private use area, which YAML takes as plain text.
	firstMark, lastMark = '\uE000', '\uF8FF'
	// maxSuspects bounds how often a document is parsed to find the variable whose value breaks it.
	maxSuspects = 32
)

// template is a document whose variables have not been filled in.
type template struct {
	text string
	// names has the variable of each mark, and marks the mark of each variable.
	names []string
	marks map[string]string
}

// parse parses the document with marks for values. Only the variable named keep, if any, gets its real value.
func (t *template) parse(keep string) (*yaml.Node, error) {
	marked, err := envsubst.Eval(t.text, func(name string) string {
		if name == keep {
			return os.Getenv(name)
		}
		if t.marks[name] == "" && firstMark+len(t.names) <= lastMark {
			t.marks[name] = string(rune(firstMark + len(t.names)))
			t.names = append(t.names, name)
		}
		return t.marks[name]
	})
	if err != nil {
		return nil, err
	}
	return parseYAML(marked)
}

// variablesIn lists the variables whose marks are in a text.
func (t *template) variablesIn(text string) (names []string) {
	for _, r := range text {
		if i := int(r - firstMark); i >= 0 && i < len(t.names) && !slices.Contains(names, t.names[i]) {
			names = append(names, t.names[i])
		}
	}
	return names
}

// explainSyntaxError adds to the error of a filled-in document the variable whose value has caused it, if there is one.
func explainSyntaxError(text string, err error) error {
	t := template{text: text, marks: map[string]string{}}
	if _, ownErr := t.parse(""); ownErr != nil {
		return err
	}
	suspects := slices.DeleteFunc(slices.Clone(t.names), func(name string) bool {
		return os.Getenv(name) != "" && !strings.ContainsFunc(os.Getenv(name), isSeparator)
	})
	for _, name := range suspects[:min(len(suspects), maxSuspects)] {
		if _, alone := t.parse(name); alone == nil {
			continue
		}
		if os.Getenv(name) == "" {
			return fmt.Errorf("%w; that comes from %s", err, describeVariable(name))
		}
		return fmt.Errorf("%w; that comes from the value of ${%.80s}, which is put into the file as it is; "+
			"change the value, or put quotes around it that the value does not have", err, name)
	}
	return err
}

// findVariables returns, for each node of a filled-in document, the variables that went into it.
func findVariables(text string, root *yaml.Node) map[*yaml.Node][]string {
	if !strings.Contains(text, "${") {
		return nil
	}
	t := template{text: text, marks: map[string]string{}}
	markedRoot, _ := t.parse("") // If only the real values make it YAML, no variable is named.
	found := map[*yaml.Node][]string{}
	var compare func(marked, filled *yaml.Node)
	compare = func(marked, filled *yaml.Node) {
		if marked == nil || filled == nil {
			return
		}
		if names := t.variablesIn(marked.Value); len(names) > 0 {
			found[filled] = names
		}
		for i := range min(len(marked.Content), len(filled.Content)) {
			compare(marked.Content[i], filled.Content[i])
		}
	}
	compare(markedRoot, root)
	return found
}

// filledField is a field into whose key or value variables went.
type filledField struct {
	// path is the keys that lead to the field from its definition, such as annotations and kubeshare/gpu_mem.
	path []string
	// texts are all that the field holds.
	texts     []string
	variables []string
}

// filledFields lists the fields at and below a node into which variables went.
func (d document) filledFields(node *yaml.Node, path ...string) (fields []filledField) {
	if len(d.variables) == 0 || node == nil {
		return nil
	}
	node = resolveAlias(node)
	if names := d.variables[node]; len(names) > 0 && len(path) > 0 {
		return []filledField{{path: path, texts: textsOf(node), variables: names}}
	}
	for _, p := range pairs(node) {
		below := append(slices.Clip(path), p.key.Value)
		fields = slices.Concat(fields, d.filledFields(p.key, below...), d.filledFields(p.value, below...))
	}
	for _, item := range items(node) {
		fields = append(fields, d.filledFields(item, path...)...)
	}
	return fields
}

func textsOf(node *yaml.Node) []string {
	texts := []string{strings.TrimSpace(node.Value)}
	for _, child := range node.Content {
		texts = append(texts, textsOf(child)...)
	}
	return texts
}

// apiNames has the fields that the API's errors call by another name than a stack does.
var apiNames = map[string]string{"fprocess": "envProcess", "name": "service"}

// isSubjectOf tells whether an error's message is about the field. The message may come from a provider, so all there is
// to go by is that a refusal begins with the field's name, or quotes its value. A wrong guess only adds a true remark.
func (f filledField) isSubjectOf(message string) bool {
	key := f.path[len(f.path)-1]
	subject, _, _ := strings.Cut(message, ": ")
	isOwnSubject := subject == cmp.Or(apiNames[key], key) || strings.HasSuffix(subject, "."+key)
	// A key with a prefix means one thing wherever a message has it, up to the cure.
	cause, _, _ := strings.Cut(message, "; ")
	isNamed := strings.ContainsAny(key, "./_") && hasWord(cause, key)
	// A slice that no GPU can hold is refused as a whole.
	isPartOfSlice := subject == "annotations" && slices.Contains(slice.Keys(), key) && !strings.Contains(cause, `"`)
	isQuoted := slices.ContainsFunc(f.texts, func(text string) bool {
		return text != "" && strings.Contains(message, `"`+text+`"`) || len(text) > 3 && hasWord(cause, text)
	})
	return isOwnSubject || isNamed || isPartOfSlice || isQuoted
}

func hasWord(text, word string) bool {
	return slices.Contains(strings.FieldsFunc(text, isSeparator), word)
}

func isSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("./_-", r)
}

// nameVariables returns the remark that follows an error's message, or "" if the error is about none of the fields.
func nameVariables(fields []filledField, message string) string {
	const mostRemarks = 3
	var remarks []string
	for _, f := range fields {
		if len(remarks) == mostRemarks || !f.isSubjectOf(message) {
			continue
		}
		var names []string
		for _, name := range f.variables {
			names = append(names, describeVariable(name))
		}
		remark := fmt.Sprintf("%.80s comes from %.300s", f.path[len(f.path)-1], strings.Join(names, " and "))
		if !slices.Contains(remarks, remark) {
			remarks = append(remarks, remark)
		}
	}
	if len(remarks) == 0 {
		return ""
	}
	return " (" + strings.Join(remarks, "; ") + ")"
}

func describeVariable(name string) string {
	switch value, isSet := os.LookupEnv(name); {
	case !isSet:
		return fmt.Sprintf("${%.80s}, which is not set", name)
	case value == "":
		return fmt.Sprintf("${%.80s}, which is empty", name)
	}
	return fmt.Sprintf("${%.80s}", name)
}
