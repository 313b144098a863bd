package plan

import (
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseYAML gives nil for an empty document.
func parseYAML(text string) (*yaml.Node, error) {
	var top yaml.Node
	if err := yaml.Unmarshal([]byte(text), &top); err != nil || len(top.Content) == 0 {
		return nil, err
	}
	return top.Content[0], nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node == nil || resolved(node).ShortTag() == "!!null" }

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's keys in order, with those that it merges in after its own. Anything else has none.
// The library would decode the mapping for us, but it holds each key against every other, and forgets their order.
func pairs(node *yaml.Node) (all []pair) {
	taken, visited := map[string]*yaml.Node{}, map[*yaml.Node]bool{}
	var visit func(*yaml.Node)
	visit = func(mapping *yaml.Node) {
		if mapping = resolved(mapping); mapping == nil || mapping.Kind != yaml.MappingNode || visited[mapping] {
			return
		}
		visited[mapping] = true
		var merged []*yaml.Node
		for i := 0; i < len(mapping.Content); i += 2 {
			key, value := resolved(mapping.Content[i]), resolved(mapping.Content[i+1])
			if key.ShortTag() == "!!merge" {
				merged = append(append(merged, value), items(value)...)
			} else if owner := taken[key.Value]; owner == nil || owner == mapping {
				taken[key.Value], all = mapping, append(all, pair{key, value})
			}
		}
		for _, other := range merged {
			visit(other)
		}
	}
	visit(node)
	return all
}

// items lists a sequence's. Anything else has none.
func items(node *yaml.Node) []*yaml.Node {
	if node = resolved(node); node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

// field follows keys down from a node, and gives nil where one is missing.
func field(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		var found *yaml.Node
		for _, p := range pairs(node) {
			if p.key.Value == key {
				found = p.value
			}
		}
		node = found
	}
	return node
}

func text(node *yaml.Node) string {
	if isNull(node) {
		return ""
	}
	return resolved(node).Value
}

// shape holds a node against a type, so that what does not belong there is named by its path.
type shape struct {
	unknown func(key *yaml.Node, path string)
	wrong   func(node *yaml.Node, err error)
}

func (s shape) check(node *yaml.Node, t reflect.Type, path string) {
	if node = resolved(node); isNull(node) {
		return
	}
	want, words := yaml.ScalarNode, "a single value"
	switch t.Kind() {
	case reflect.Pointer:
		s.check(node, t.Elem(), path)
		return
	case reflect.Struct, reflect.Map:
		want, words = yaml.MappingNode, "keys with values"
		s.checkKeys(node, t, path)
	case reflect.Slice:
		want, words = yaml.SequenceNode, "a list"
		for i, item := range items(node) {
			s.check(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i))
		}
	case reflect.Bool:
		if words = "true or false"; node.Decode(new(bool)) != nil {
			want = 0
		}
	}
	if node.Kind != want {
		s.wrong(node, fmt.Errorf("%s: it must be %s", path, words))
	}
}

func (s shape) checkKeys(node *yaml.Node, t reflect.Type, path string) {
	seen := map[string]bool{}
	for _, p := range pairs(node) {
		below := strings.TrimPrefix(path+"."+p.key.Value, ".")
		if seen[p.key.Value] {
			s.wrong(p.key, fmt.Errorf("%s: it is written twice; remove one", below))
		} else if inner := typeOf(t, p.key.Value); inner != nil {
			s.check(p.value, inner, below)
		} else {
			s.unknown(p.key, below)
		}
		seen[p.key.Value] = true
	}
}

// typeOf gives the type of a map's or a struct's key, or nil where it has none of that name.
func typeOf(t reflect.Type, key string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("yaml"), ","); name == key {
			return f.Type
		}
	}
	return nil
}
