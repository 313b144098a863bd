package stackfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// readManifest reads the SharePods and FunctionGroups in a Kubernetes manifest or List, and skips other kinds.
func (d document) readManifest(root *yaml.Node) {
	manifests := []*yaml.Node{root}
	if strings.HasSuffix(text(field(root, "kind")), "List") {
		manifests = items(field(root, "items"))
	}
	for _, node := range manifests {
		kind := text(field(node, "kind"))
		version := text(field(node, "apiVersion"))
		at := d.at(node, text(field(node, "metadata", "name")))
		at.filled = d.filledFields(node)
		switch ours := strings.EqualFold(kind, "SharePod") || strings.EqualFold(kind, "FunctionGroup"); {
		case ours && version != v1.GroupVersion.String():
			d.Fail(at, fmt.Errorf("apiVersion: it is %.80q; write %s", version, v1.GroupVersion))
		case kind == "SharePod":
			if object := new(v1.SharePod); d.decodeManifest(at, node, object) {
				d.Entries = append(d.Entries, Entry{Source: at, Manifest: object})
			}
		case kind == "FunctionGroup":
			if g := (Group{Source: at}); d.decodeManifest(at, node, &g.FunctionGroup) {
				d.Groups = append(d.Groups, g)
			}
		case ours || version == v1.GroupVersion.String() && !slices.Contains([]string{"GPUNode", "FunctionProfile"}, kind):
			d.Fail(at, fmt.Errorf("kind: %.80q is not one of %s; write SharePod or FunctionGroup", kind, v1.GroupVersion))
		}
	}
}

// decodeManifest decodes a node into a Kubernetes object, and tells whether it could. It records any error, and warns
// of unknown fields.
func (d document) decodeManifest(at Source, node *yaml.Node, into any) bool {
	if unquoted := coerceToStrings(node); len(unquoted) > 0 {
		d.Warn(at, "kubectl needs quotes around the value of "+strings.Join(unquoted, ", "))
	}
	var (
		value   any
		data    []byte
		unknown []error
	)
	err := safeyaml.Decode(node, &value)
	if err == nil {
		data, err = json.Marshal(value)
	}
	if err == nil {
		unknown, err = strictjson.UnmarshalStrict(data, into, strictjson.DisallowUnknownFields)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = refusal.Mismatch(mismatch.Field, mismatch)
	}
	if err != nil {
		d.failDecoding(at, err)
	}
	for _, problem := range unknown {
		if field, ok := problem.(strictjson.FieldError); ok { //nolint:errorlint // The library does not wrap them.
			d.warnUnknown(at, field.FieldPath())
		}
	}
	return err == nil
}

// coerceToStrings retags as strings the numbers and booleans in places where a manifest takes only strings, such as
// annotation values. It returns their names.
func coerceToStrings(manifest *yaml.Node) (names []string) {
	quote := func(name string, node *yaml.Node) {
		node = resolveAlias(node)
		if node != nil && slices.Contains([]string{"!!int", "!!float", "!!bool"}, node.ShortTag()) {
			node.Tag = "!!str"
			names = append(names, name)
		}
	}
	podSpec := field(manifest, "spec", "podSpec")
	for _, texts := range []*yaml.Node{
		field(manifest, "metadata", "annotations"), field(manifest, "metadata", "labels"),
		field(manifest, "spec", "selector", "matchLabels"), field(podSpec, "nodeSelector"),
	} {
		for _, p := range pairs(texts) {
			quote(p.key.Value, p.value)
		}
	}
	for _, container := range slices.Concat(items(field(podSpec, "containers")), items(field(podSpec, "initContainers"))) {
		for _, variable := range items(field(container, "env")) {
			quote(text(field(variable, "name")), field(variable, "value"))
		}
		for _, key := range []string{"command", "args"} {
			for i, word := range items(field(container, key)) {
				quote(fmt.Sprintf("%s[%d]", key, i), word)
			}
		}
	}
	return names
}
