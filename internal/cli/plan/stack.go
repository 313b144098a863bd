package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"strings"

	"github.com/openfaas/faas-provider/types"
	"github.com/openfaas/go-sdk/stack"
	"go.yaml.in/yaml/v3"

	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
)

// readStack reads a stack.yml as faas-cli deploy does.
func (d document) readStack(root *yaml.Node) {
	for _, p := range pairs(root) {
		switch t := typeOfKey(reflect.TypeFor[stack.Services](), p.key.Value); {
		case p.key.Value == "functions" && p.value.Kind == yaml.MappingNode:
			d.readFunctions(p.value)
		case t != nil:
			d.checkType(p.value, t, p.key.Value, "")
		// By convention, keys that start with x- exist to define YAML anchors, so they get no warning.
		case !strings.HasPrefix(p.key.Value, "x-"):
			d.warnUnknown(d.at(p.key, ""), p.key.Value)
		}
	}
	if name := text(field(root, "provider", "name")); name != "openfaas" {
		d.fail(d.at(root, ""), fmt.Errorf("provider.name: it is %.80q, and faas-cli takes only openfaas; write that", name))
	}
	if node := field(root, "provider", "gateway"); text(node) != "" {
		d.gateways = append(d.gateways, gateway{d.at(node, ""), text(node)})
	}
	if version := field(root, "version"); text(version) != "" && !stack.IsValidSchemaVersion(text(version)) {
		d.fail(d.at(version, ""), fmt.Errorf("version: it is %.80q, and faas-cli takes only %s; write that",
			text(version), strings.Join(stack.ValidSchemaVersions, ", ")))
	}
}

// WarnOfOtherGateways warns of each stack file that faas-cli would deploy to another address than the given one. A
// stack that names faas-cli's default address gets no warning.
func (in *Input) WarnOfOtherGateways(address string) {
	bare := func(url string) string {
		return strings.TrimPrefix(strings.TrimRight(strings.ToLower(url), "/"), "http://")
	}
	for _, g := range in.gateways {
		if named := bare(g.address); named != bare(address) && named != "127.0.0.1:8080" {
			in.warn(g.source, fmt.Sprintf("provider.gateway: faas-cli deploys to %.200s, and this plan is for %s; "+
				"choose with --gateway", g.address, address))
		}
	}
}

func (d document) readFunctions(functions *yaml.Node) {
	seen := map[string]bool{}
	for _, p := range pairs(functions) {
		name, at := p.key.Value, d.at(p.key, p.key.Value)
		var f stack.Function
		if seen[name] {
			d.fail(at, errors.New("it is written twice under functions; remove one"))
			continue
		}
		seen[name] = true
		if !d.checkType(p.value, reflect.TypeFor[stack.Function](), "", name) {
			continue
		}
		if err := safeyaml.Decode(p.value, &f); err != nil {
			d.failDecoding(at, err)
		} else {
			d.entries = append(d.entries, entry{source: at, deployment: d.toDeployment(at, f)})
		}
	}
}

// checkType records a problem for each part of a node that does not match a type, and tells whether the node can be
// decoded into that type.
func (d document) checkType(node *yaml.Node, t reflect.Type, path, function string) bool {
	before := len(d.Errors)
	typeChecker{
		unknown: func(key *yaml.Node, path string) { d.warnUnknown(d.at(key, function), path) },
		wrong:   func(node *yaml.Node, err error) { d.fail(d.at(node, function), err) },
	}.check(node, t, path)
	return len(d.Errors) == before
}

// toDeployment builds the request that faas-cli would send for a stack's function.
func (d document) toDeployment(at source, f stack.Function) types.FunctionDeployment {
	env := map[string]string{}
	maps.Copy(env, f.Environment)
	for _, path := range f.EnvironmentFile {
		var file stack.EnvironmentFile
		text, err := readText(path)
		if errors.Is(err, fs.ErrNotExist) {
			d.warn(at, fmt.Sprintf("environment_file: %q is not in the current folder, so its variables are not checked", path))
		} else if err := cmp.Or(err, d.decodeEnvironmentFile(text, &file)); err != nil {
			d.fail(at, fmt.Errorf("environment_file: %q: %w", path, err))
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
