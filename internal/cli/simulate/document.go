package simulate

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
)

// document is one object as the template rendered it. The Line of each YAML node is the line in the template's source,
// or a negative number from paramLine if a --param wrote the node.
type document struct {
	identity
	file   string
	params []param
	root   *yaml.Node
}

// paramLine maps the index of a --param to the negative line number that marks the nodes it wrote. Applied to such a
// line number, it returns the index again.
func paramLine(i int) int { return -1 - i }

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (-?\d+): )?(.*)`)

// splitYAMLError splits an error message of the YAML library into its line number and its cause. The library omits the
// number for an error on the first line, and line is 0 then.
func splitYAMLError(message string) (line int, cause string) {
	parts := yamlError.FindStringSubmatch(message)
	line, _ = strconv.Atoi(parts[1]) // A missing number gives 0.
	return line, parts[2]
}

// parse reads the one YAML or JSON object in text into d.root. The function sourceLine maps a line of text to the line
// of the template that produced it.
func (d *document) parse(text string, sourceLine func(int) int) error {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF) && d.root == nil:
			return d.errorAt(1, errors.New("it holds no object; write one as docs/simulate.md shows"))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			line, cause := splitYAMLError(err.Error())
			return d.errorAt(sourceLine(line), fmt.Errorf("it is not YAML or JSON from here on: %s", cause))
		}
		root := next.Content[0]
		remapLines(root, sourceLine)
		switch {
		case root.Tag == "!!null":
		case d.root != nil:
			return d.errorAt(root.Line, errors.New("a second object starts here; a template holds one"))
		case root.Kind != yaml.MappingNode:
			return d.errorAt(root.Line, errors.New("it is not an object, with fields such as metadata and spec"))
		default:
			d.root = root
		}
	}
}

func remapLines(node *yaml.Node, line func(int) int) {
	node.Line = line(node.Line)
	for _, child := range node.Content {
		remapLines(child, line)
	}
}

// maxLocateTime bounds the search for an error's line, whose time grows with the square of a template's size.
const maxLocateTime = 5 * time.Second

// locateError adds to problem, an error that check has returned, the template line or --param that causes it. Few of
// Kubernetes' errors give a field's full path, so locateError reruns check to find the innermost field whose removal
// makes the error go away.
func (d *document) locateError(problem error, check func() error) error {
	if placed, ok := errors.AsType[*yaml.TypeError](problem); ok {
		line, cause := splitYAMLError(placed.Errors[0])
		return d.errorAt(line, errors.New(cause))
	}
	if refused, ok := errors.AsType[*safeyaml.Error](problem); ok {
		return d.errorAt(refused.Line, errors.New(refused.Cause))
	}
	deadline := time.Now().Add(maxLocateTime)
	return d.errorAt(findOffendingLine(d.root, func(key string) bool {
		if time.Now().After(deadline) {
			return false
		}
		err := check()
		// Removing a required field also changes the error, so a different error counts only if problem names the
		// field.
		return err == nil || err.Error() != problem.Error() && mentions(problem.Error(), key)
	}), problem)
}

// mentions reports whether an error's text names key as the last element of a field path.
func mentions(text, key string) bool {
	found, _ := regexp.MatchString(`(^|\W)`+regexp.QuoteMeta(key)+`["\]]?(:|;|$)`, text) // A key that is not UTF-8 is not found.
	return found
}

// findOffendingLine removes each field under node in turn, innermost first, and puts it back. It returns the line of
// the first field for which removalFixes returns true, or 0 if there is none.
func findOffendingLine(node *yaml.Node, removalFixes func(key string) bool) int {
	for _, child := range node.Content {
		if line := findOffendingLine(child, removalFixes); line != 0 {
			return line
		}
	}
	all := node.Content
	defer func() { node.Content = all }()
	for i := 0; node.Kind == yaml.MappingNode && i < len(all); i += 2 {
		node.Content = slices.Concat(all[:i], all[i+2:])
		if removalFixes(all[i].Value) {
			return min(all[i].Line, all[i+1].Line)
		}
	}
	return 0
}

// errorAt prefixes err with its source: a line of the template, a --param if line is negative, or the whole file if
// line is 0.
func (d *document) errorAt(line int, err error) error {
	if line < 0 {
		return d.params[paramLine(line)].refuse(err)
	}
	where := d.file
	if line > 0 {
		where += ":" + strconv.Itoa(line)
	}
	if line == 0 && len(d.params) > 0 {
		where += " with its --param values"
	}
	return fmt.Errorf("template: %s: %w (making %s)", where, err, d.Name)
}
