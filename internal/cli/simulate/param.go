package simulate

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// param is one --param flag, which overrides one field of the rendered template.
type param struct {
	// text is the flag's value as the user wrote it, for error messages.
	text string
	// path has one element for each map key, and one such as "[0]" for each list index.
	path  []string
	value string
}

var (
	// stringMapFields names the fields that are maps of strings. Their keys may contain dots, so the rest of a path
	// after one of these fields is a single key.
	stringMapFields = []string{
		"labels", "annotations", "nodeSelector", "matchLabels", "capacity", "allocatable", "limits", "requests",
	}
	// pathStep splits a path into its first key, that key's optional list index, and the rest.
	pathStep = regexp.MustCompile(`^([^.\[\]\s]+)(\[\d{1,6}\])?(?:\.(.+))?$`)
)

func parseParam(text string) (param, error) {
	path, value, found := strings.Cut(text, "=")
	p := param{text: text, value: value}
	malformed := p.refuse(errors.New("it is not path=value; write it like spec.replicas=5 or " +
		"spec.podSpec.containers[0].image=resnet:2"))
	path = strings.TrimPrefix(path, ".")
	if !found || path == "" {
		return p, malformed
	}
	for path != "" {
		if endsInStringMap(p.path) {
			p.path = append(p.path, path)
			break
		}
		step := pathStep.FindStringSubmatch(path)
		if step == nil {
			return p, malformed
		}
		key, index, rest := step[1], step[2], step[3]
		p.path = append(p.path, key)
		if index != "" {
			p.path = append(p.path, index)
		}
		path = rest
	}
	return p, nil
}

func endsInStringMap(path []string) bool {
	return len(path) > 0 && slices.Contains(stringMapFields, path[len(path)-1])
}

func (p param) refuse(err error) error { return fmt.Errorf("--param %s: %w", p.text, err) }

// apply writes the parameter's value at its path below node. The YAML nodes that it writes get the given line number.
func (p param) apply(node *yaml.Node, line int) error {
	for i, step := range p.path {
		var err error
		node, err = descend(node, step, line)
		if err != nil {
			return p.refuse(fmt.Errorf("%s %w", strings.ReplaceAll(strings.Join(p.path[:i], "."), ".[", "["), err))
		}
	}
	// The shell strips quotes, so a value such as 0.5 is kept as a string if the field takes a string.
	wantsText := node.Tag == "!!str" || endsInStringMap(p.path[:len(p.path)-1])
	var parsed yaml.Node
	err := yaml.Unmarshal([]byte(p.value), &parsed)
	switch {
	case err == nil && len(parsed.Content) == 1 && (!wantsText || isQuoted(parsed.Content[0])):
		*node = *parsed.Content[0]
	case err == nil || wantsText:
		*node = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: p.value}
	default:
		return p.refuse(fmt.Errorf("the value is not YAML; put it in quotes if it is text: %w", err))
	}
	remapLines(node, func(int) int { return line })
	return nil
}

func isQuoted(node *yaml.Node) bool {
	return node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0
}

// descend returns the map field or list item of node that step names, and creates it if it is missing.
func descend(node *yaml.Node, step string, line int) (*yaml.Node, error) {
	kind, what := yaml.MappingNode, "map"
	position, err := strconv.Atoi(strings.Trim(step, "[]"))
	if err == nil && strings.HasPrefix(step, "[") {
		kind, what = yaml.SequenceNode, "list"
	}
	if node.Tag == "!!null" {
		*node = yaml.Node{Kind: kind, Line: line}
	}
	added := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: line}
	switch {
	case node.Kind == yaml.SequenceNode && kind != node.Kind:
		return nil, errors.New("is a list; pick an item, as in [0]")
	case node.Kind != kind:
		return nil, fmt.Errorf("is not a %s, so it has no %s", what, step)
	case kind == yaml.MappingNode:
		for i := 0; i < len(node.Content); i += 2 {
			if node.Content[i].Value == step {
				return node.Content[i+1], nil
			}
		}
		node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: step, Line: line})
	case position < len(node.Content):
		return node.Content[position], nil
	case position > len(node.Content):
		return nil, fmt.Errorf("has no %s; the next item is [%d]", step, len(node.Content))
	}
	node.Content = append(node.Content, added)
	return added, nil
}
