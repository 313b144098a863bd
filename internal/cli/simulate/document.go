package simulate

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// document is one rendered object. The Line of each of its nodes is a line of the template's source, or a paramLine.
type document struct {
	identity
	file   string
	params []param
	root   *yaml.Node
}

// paramLine stands in for the line of what a parameter wrote. It is its own inverse.
func paramLine(i int) int { return -1 - i }

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (-?\d+): )?(.*)`)

// splitLine takes an error of the YAML library apart. The library leaves out the number of the first line, which gives 0.
func splitLine(message string) (line int, cause string) {
	parts := yamlError.FindStringSubmatch(message)
	line, _ = strconv.Atoi(parts[1])
	return line, parts[2]
}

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
			line, cause := splitLine(err.Error())
			return d.errorAt(sourceLine(line), fmt.Errorf("it is not YAML or JSON from here on: %s", cause))
		}
		root := next.Content[0]
		relabel(root, sourceLine)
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

func relabel(node *yaml.Node, line func(int) int) {
	node.Line = line(node.Line)
	for _, child := range node.Content {
		relabel(child, line)
	}
}

// blame adds to an error of check the line or the parameter that causes it. Few of Kubernetes' errors give
// a full path, so it looks for the innermost field without which the error goes away.
func (d *document) blame(problem error, check func() error) error {
	if placed, ok := errors.AsType[*yaml.TypeError](problem); ok {
		line, cause := splitLine(placed.Errors[0])
		return d.errorAt(line, errors.New(cause))
	}
	return d.errorAt(culprit(d.root, func(key string) bool {
		err := check()
		// Taking a needed field out changes the error too, so a change counts only for a field that the error names.
		return err == nil || err.Error() != problem.Error() && mentions(problem.Error(), key)
	}), problem)
}

func mentions(text, key string) bool {
	return regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(key) + `["\]]?(:|;|$)`).MatchString(text)
}

// culprit takes each field out in turn, and gives the line of the first one for which helps is true, or 0.
func culprit(node *yaml.Node, helps func(key string) bool) int {
	for _, child := range node.Content {
		if line := culprit(child, helps); line != 0 {
			return line
		}
	}
	all := node.Content
	defer func() { node.Content = all }()
	for i := 0; node.Kind == yaml.MappingNode && i < len(all); i += 2 {
		if node.Content = slices.Concat(all[:i], all[i+2:]); helps(all[i].Value) {
			return min(all[i].Line, all[i+1].Line)
		}
	}
	return 0
}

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
