package stackfile

import (
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseYAML returns a document's root node, or nil for an empty document.
func parseYAML(text string) (*yaml.Node, error) {
	var top yaml.Node
	if err := yaml.Unmarshal([]byte(text), &top); err != nil || len(top.Content) == 0 {
		return nil, err
	}
	return top.Content[0], nil
}

// resolveAlias returns the node that an alias refers to. Any other node is returned as it is.
func resolveAlias(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node == nil || resolveAlias(node).ShortTag() == "!!null" }

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's keys and values in order, followed by those that it merges in with "<<". It returns nil for
// any other node. The library's own decoding is not used, because it compares each key with every other and loses their
// order.
func pairs(node *yaml.Node) (all []pair) {
	definedIn := map[string]*yaml.Node{} // the mapping that each key was first found in
	visited := map[*yaml.Node]bool{}
	var visit func(*yaml.Node)
	visit = func(mapping *yaml.Node) {
		mapping = resolveAlias(mapping)
		if mapping == nil || mapping.Kind != yaml.MappingNode || visited[mapping] {
			return
		}
		visited[mapping] = true
		var merged []*yaml.Node
		for i := 0; i < len(mapping.Content); i += 2 {
			key, value := resolveAlias(mapping.Content[i]), resolveAlias(mapping.Content[i+1])
			if key.ShortTag() == "!!merge" {
				merged = append(append(merged, value), items(value)...)
			} else if owner := definedIn[key.Value]; owner == nil || owner == mapping {
				definedIn[key.Value] = mapping
				all = append(all, pair{key, value})
			}
		}
		for _, other := range merged {
			visit(other)
		}
	}
	visit(node)
	return all
}

// items lists a sequence's elements. It returns nil for any other node.
func items(node *yaml.Node) []*yaml.Node {
	node = resolveAlias(node)
	if node == nil || node.Kind != yaml.SequenceNode {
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

// text returns a scalar's value, or "" for a null or missing node.
func text(node *yaml.Node) string {
	if isNull(node) {
		return ""
	}
	return resolveAlias(node).Value
}

// typeChecker compares a YAML node with a Go type, and reports each mismatch with its path.
type typeChecker struct {
	// unknown is called for a key that the type does not have.
	unknown func(key *yaml.Node, path string)
	// wrong is called for a value of the wrong kind, and for a duplicate key.
	wrong func(node *yaml.Node, err error)
}

func (s typeChecker) check(node *yaml.Node, t reflect.Type, path string) {
	node = resolveAlias(node)
	if isNull(node) {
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
		words = "true or false"
		if node.Kind == yaml.ScalarNode && node.Decode(new(bool)) != nil {
			want = 0 // No node has this kind, so the mismatch is reported below.
		}
	}
	if node.Kind != want {
		s.wrong(node, fmt.Errorf("%s: it must be %s", path, words))
	}
}

func (s typeChecker) checkKeys(node *yaml.Node, t reflect.Type, path string) {
	seen := map[string]bool{}
	for _, p := range pairs(node) {
		below := strings.TrimPrefix(path+"."+p.key.Value, ".")
		if seen[p.key.Value] {
			s.wrong(p.key, fmt.Errorf("%s: it is written twice; remove one", below))
		} else if inner := typeOfKey(t, p.key.Value); inner != nil {
			s.check(p.value, inner, below)
		} else {
			s.unknown(p.key, below)
		}
		seen[p.key.Value] = true
	}
}

// typeOfKey returns the type of the value under a YAML key in a map or struct type, or nil if the struct has no such
// field.
func typeOfKey(t reflect.Type, key string) reflect.Type {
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
