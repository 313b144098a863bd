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

// param sets one field over what the template gives.
type param struct {
	text string
	// path holds keys, and list positions in brackets.
	path  []string
	value string
}

var (
	// textMaps hold only text, under keys that may have dots in them.
	textMaps = []string{"labels", "annotations", "nodeSelector", "matchLabels", "capacity", "allocatable", "limits", "requests"}
	pathStep = regexp.MustCompile(`^([^.\[\]\s]+)(\[\d{1,6}\])?(?:\.(.+))?$`)
)

func parseParam(text string) (param, error) {
	path, value, found := strings.Cut(text, "=")
	p := param{text: text, value: value}
	malformed := p.refuse(errors.New("it is not path=value; write it like spec.replicas=5 or spec.podSpec.containers[0].image=resnet:2"))
	if path = strings.TrimPrefix(path, "."); !found || path == "" {
		return p, malformed
	}
	for path != "" {
		if endsInTextMap(p.path) {
			p.path = append(p.path, path)
			break
		}
		step := pathStep.FindStringSubmatch(path)
		if step == nil {
			return p, malformed
		}
		if p.path, path = append(p.path, step[1]), step[3]; step[2] != "" {
			p.path = append(p.path, step[2])
		}
	}
	return p, nil
}

func endsInTextMap(path []string) bool {
	return len(path) > 0 && slices.Contains(textMaps, path[len(path)-1])
}

func (p param) refuse(err error) error { return fmt.Errorf("--param %s: %w", p.text, err) }

// apply writes the value, and gives what it writes that line.
func (p param) apply(node *yaml.Node, line int) error {
	for i, step := range p.path {
		var err error
		if node, err = descend(node, step, line); err != nil {
			return p.refuse(fmt.Errorf("%s %w", strings.ReplaceAll(strings.Join(p.path[:i], "."), ".[", "["), err))
		}
	}
	// A shell eats quotes, so 0.5 stays text where text belongs.
	wantsText := node.Tag == "!!str" || endsInTextMap(p.path[:len(p.path)-1])
	var parsed yaml.Node
	err := yaml.Unmarshal([]byte(p.value), &parsed)
	switch {
	case err == nil && len(parsed.Content) == 1 && (!wantsText || parsed.Content[0].Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0):
		*node = *parsed.Content[0]
	case err == nil || wantsText:
		*node = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: p.value}
	default:
		return p.refuse(fmt.Errorf("the value is not YAML; put it in quotes if it is text: %w", err))
	}
	relabel(node, func(int) int { return line })
	return nil
}

// descend gives a field of a map or an item of a list, and makes it where it is missing.
func descend(node *yaml.Node, step string, line int) (*yaml.Node, error) {
	kind, what := yaml.MappingNode, "map"
	position, err := strconv.Atoi(strings.Trim(step, "[]"))
	if err == nil && strings.HasPrefix(step, "[") {
		kind, what = yaml.SequenceNode, "list"
	}
	if node.Tag == "!!null" {
		*node = yaml.Node{Kind: kind, Line: line}
	}
	fresh := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: line}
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
	node.Content = append(node.Content, fresh)
	return fresh, nil
}
