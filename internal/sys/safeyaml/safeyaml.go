// Package safeyaml refuses YAML that is small as text, but would take far more memory or time to decode. Every reader
// of YAML goes through it.
//
// The libraries limit how many nodes aliases may add, but not how large those nodes are. Here aliases may add as many
// bytes as the input itself may have.
package safeyaml

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// maxDepth is how deeply values may be nested, through aliases too.
	maxDepth = 100
	// nodeBytes is what a value counts for beside its text, so that empty values are not free.
	nodeBytes = 16
	// maxKeys is the most keys of one mapping that Decode takes. The library compares each key with every other.
	maxKeys = 10_000
	// maxRepeats is how often Decode lets a key be repeated. The library makes an error for each pair of equal keys.
	maxRepeats = 4
	// bytesPerSeparator sets how many values Check takes. Parsing a value takes some hundred bytes, however short it is.
	bytesPerSeparator = 32
)

// Error says why YAML is refused, and where.
type Error struct {
	// Line is that of the node at fault.
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Guard checks parsed documents. What their aliases add is summed over all the documents that it is given.
type Guard struct{ added int64 }

// Check returns an *Error if the aliases have added more than limit bytes, or if the node is nested too deeply. It takes
// time in proportion to the node's own size and the limit.
func (g *Guard) Check(node *yaml.Node, limit int64) error { return g.walk(node, nil, 0, limit) }

// walk visits a node as if its aliases were written out. The argument via is the outermost alias that led to the node.
func (g *Guard) walk(node, via *yaml.Node, depth int, limit int64) error {
	if via != nil {
		g.added += int64(nodeBytes + len(node.Value))
	}
	switch {
	case via != nil && g.added > limit:
		return &Error{via.Line, fmt.Sprintf("with *%.40s, the aliases add more than the limit of %d bytes; "+
			"use fewer of them, or smaller anchors", via.Value, limit)}
	case via != nil && depth > maxDepth:
		return &Error{via.Line, fmt.Sprintf("*%.40s contains itself, or is nested over %d levels deep", via.Value, maxDepth)}
	case depth > maxDepth:
		return &Error{node.Line, fmt.Sprintf("it is nested over %d levels deep", maxDepth)}
	case node.Kind == yaml.AliasNode && via == nil:
		return g.walk(node.Alias, node, depth, limit)
	case node.Kind == yaml.AliasNode:
		return g.walk(node.Alias, via, depth, limit)
	}
	for _, child := range node.Content {
		if err := g.walk(child, via, depth+1, limit); err != nil {
			return err
		}
	}
	return nil
}

// Check returns an error unless the first document in text is YAML that is safe to give to sigs.k8s.io/yaml. The limit
// is the most bytes that such a text may have.
func Check(text []byte, limit int64) error {
	separators := 0
	for _, separator := range []string{",", ":", "[", "{", "?", "- ", "-\t", "\n", "\r", "\u0085", "\u2028", "\u2029", "\x00"} {
		separators += bytes.Count(text, []byte(separator))
	}
	// The NUL byte is among the separators because UTF-16 has one in each of the others.
	if most := limit / bytesPerSeparator; int64(separators) > most {
		return fmt.Errorf("it has more than the limit of about %d lines and values", most)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return err
	}
	return new(Guard).Check(&document, limit)
}

// Decode decodes a node that a Guard has passed. It returns an *Error for a mapping that the library would choke on.
func Decode(node *yaml.Node, into any) error {
	if err := checkKeys(node); err != nil {
		return err
	}
	return node.Decode(into)
}

func checkKeys(node *yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		return checkKeys(node.Alias)
	}
	if node.Kind == yaml.MappingNode && len(node.Content) > 2*maxRepeats {
		if len(node.Content) > 2*maxKeys {
			return &Error{node.Line, fmt.Sprintf("it has more than the limit of %d keys in one place", maxKeys)}
		}
		uses := map[string]int{}
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i]
			uses[key.Value]++
			if uses[key.Value] > maxRepeats {
				return &Error{key.Line, fmt.Sprintf("the key %.80q is written several times; keep one", key.Value)}
			}
		}
	}
	for _, child := range node.Content {
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}
