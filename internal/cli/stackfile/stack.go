package stackfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"
	"github.com/openfaas/go-sdk/stack"
	"go.yaml.in/yaml/v3"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
)

// readStack reads a stack.yml as faas-cli deploy does.
func (d document) readStack(root *yaml.Node) {
	before := len(d.Entries)
	for _, p := range pairs(root) {
		switch t := typeOfKey(reflect.TypeFor[stack.Services](), p.key.Value); {
		case p.key.Value == "functions" && p.value.Kind == yaml.MappingNode:
			d.readFunctions(p.value)
		case t != nil:
			d.checkType(p.value, t, p.key.Value, d.at(p.key, ""))
		// By convention, keys that start with x- exist to define YAML anchors, so they get no warning.
		case !strings.HasPrefix(p.key.Value, "x-"):
			d.warnUnknown(d.at(p.key, ""), p.key.Value)
		}
	}
	about := func(node *yaml.Node, path ...string) Source {
		at := d.at(node, "")
		at.filled = d.filledFields(field(root, path...), path...)
		return at
	}
	// A stack that uses an engine is as likely to be meant for apply as for faas-cli.
	usesEngine := slices.ContainsFunc(d.Entries[before:], func(e Entry) bool { return function.TakesDefaults(e.Deployment) })
	switch name := field(root, "provider", "name"); {
	case text(name) == "openfaas", name == nil && d.ToApply:
	case name == nil && usesEngine:
		d.Warn(d.at(root, ""), "provider.name: it is missing, which faas-slice apply allows; for faas-cli, write openfaas")
	default:
		d.Fail(about(root, "provider", "name"),
			fmt.Errorf("provider.name: it is %.80q, and faas-cli takes only openfaas; write that", text(name)))
	}
	if node := field(root, "provider", "gateway"); text(node) != "" && !SameGateway(text(node), "127.0.0.1:8080") {
		d.Gateways = append(d.Gateways, Gateway{about(node, "provider", "gateway"), text(node)})
	}
	if version := field(root, "version"); text(version) != "" && !stack.IsValidSchemaVersion(text(version)) {
		d.Fail(about(version, "version"), fmt.Errorf("version: it is %.80q, and faas-cli takes only %s; write that",
			text(version), strings.Join(stack.ValidSchemaVersions, ", ")))
	}
}

// SameGateway tells whether two texts are spellings of one address.
func SameGateway(a, b string) bool {
	bare := func(url string) string {
		return strings.TrimPrefix(strings.TrimRight(strings.ToLower(url), "/"), "http://")
	}
	return bare(a) == bare(b)
}

// WarnOfOtherGateways warns of each stack file that faas-cli would deploy to another address than the given one.
func (in *Input) WarnOfOtherGateways(address string) {
	for _, g := range in.Gateways {
		if !SameGateway(g.Address, address) {
			in.Warn(g.Source, fmt.Sprintf("provider.gateway: faas-cli deploys to %.200s, and this plan is for %s; "+
				"choose with --gateway", g.Address, address))
		}
	}
}

func (d document) readFunctions(functions *yaml.Node) {
	seen := map[string]bool{}
	for _, p := range pairs(functions) {
		name, at := p.key.Value, d.at(p.key, p.key.Value)
		at.filled = append(d.filledFields(p.key, "name"), d.filledFields(p.value)...)
		if err := checkIndentation(name, p.value); err != nil {
			d.Fail(d.at(p.key, ""), err)
			continue
		}
		var f stack.Function
		if seen[name] {
			d.Fail(at, errors.New("it is written twice under functions; remove one"))
			continue
		}
		seen[name] = true
		if !d.checkType(p.value, reflect.TypeFor[stack.Function](), "", at) {
			continue
		}
		if err := safeyaml.Decode(p.value, &f); err != nil {
			d.failDecoding(at, err)
		} else {
			d.Entries = append(d.Entries, Entry{Source: at, Deployment: d.toDeployment(at, f)})
		}
	}
}

// checkIndentation refuses an item of functions that is a part of a function. A function may have a field's name, such as
// labels, if it has something to run.
func checkIndentation(name string, value *yaml.Node) error {
	switch {
	case cmp.Or(field(value, "image"), field(value, "annotations"), field(value, "handler")) != nil:
		return nil
	case function.IsStackField(name):
		return function.Misplaced(name)
	case homeOfKey(name) != "":
		return fmt.Errorf("%.80s is indented as if it were a function; indent it under %s", name, homeOfKey(name))
	}
	return nil
}

// homeOfKey says where a key belongs that has been found elsewhere, or returns "" if that is not known.
func homeOfKey(key string) string {
	switch {
	case function.IsStackField(key):
		return "its function's name"
	case strings.HasPrefix(key, "com.openfaas.scale."):
		return "its function's labels"
	case strings.HasPrefix(key, "faas-slice/") || strings.HasPrefix(key, "kubeshare/"):
		return "its function's annotations"
	}
	return ""
}

// checkType records a problem for each part of a node that does not match a type, and tells whether the node can be
// decoded into that type.
func (d document) checkType(node *yaml.Node, t reflect.Type, path string, definition Source) bool {
	before := len(d.Errors)
	at := func(node *yaml.Node) Source {
		definition.Line = d.linesBefore + node.Line
		return definition
	}
	typeChecker{
		unknown: func(key *yaml.Node, path string) { d.warnUnknown(at(key), path) },
		wrong:   func(node *yaml.Node, err error) { d.Fail(at(node), err) },
	}.check(node, t, path)
	return len(d.Errors) == before
}

// toDeployment builds the request that faas-cli would send for a stack's function.
func (d document) toDeployment(at Source, f stack.Function) types.FunctionDeployment {
	env := map[string]string{}
	maps.Copy(env, f.Environment)
	for _, path := range f.EnvironmentFile {
		var file stack.EnvironmentFile
		text, err := readText(path)
		if errors.Is(err, fs.ErrNotExist) && d.ToApply {
			d.Fail(at, fmt.Errorf("environment_file: %q is not there; a relative path begins at the current folder", path))
		} else if errors.Is(err, fs.ErrNotExist) {
			d.Warn(at, fmt.Sprintf("environment_file: %q is not in the current folder, so its variables are not checked", path))
		} else if err := cmp.Or(err, d.decodeEnvironmentFile(text, &file)); err != nil {
			d.Fail(at, fmt.Errorf("environment_file: %q: %w", path, err))
		}
		maps.Copy(env, file.Environment)
	}
	resources := func(r *stack.FunctionResources) *types.FunctionResources {
		if r == nil || *r == (stack.FunctionResources{}) {
			return nil
		}
		return &types.FunctionResources{Memory: r.Memory, CPU: r.CPU}
	}
	return types.FunctionDeployment{
		Service: at.Function, Namespace: f.Namespace, Image: withTag(f.Image), EnvProcess: f.FProcess, EnvVars: env,
		Constraints: *cmp.Or(f.Constraints, new([]string)), Secrets: f.Secrets, Labels: f.Labels, Annotations: f.Annotations,
		Limits: resources(f.Limits), Requests: resources(f.Requests), ReadOnlyRootFilesystem: f.ReadOnlyRootFilesystem,
	}
}

func (d document) decodeEnvironmentFile(text string, into *stack.EnvironmentFile) error {
	root, err := parseYAML(text)
	if root == nil {
		return err
	}
	if err := d.aliases.Check(root, MaxFileBytes); err != nil {
		return err
	}
	return safeyaml.Decode(root, into)
}

// withTag adds ":latest" to an image without a tag, as faas-cli does, so that an unchanged function compares equal to
// its deployed version.
func withTag(image string) string {
	if image != "" && !strings.Contains(image[strings.LastIndex(image, "/")+1:], ":") {
		return image + ":latest"
	}
	return image
}
