// Package stackfile reads stack.yml files as faas-cli does, and Kubernetes manifests beside them. Each problem that it
// finds names its file and line. The commands plan, apply and run use it.
package stackfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/drone/envsubst"
	"github.com/openfaas/faas-provider/types"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"

	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
)

// MaxFileBytes is the size of the largest file that is read.
const MaxFileBytes = 16 << 20

// Input collects the functions and groups that stack files and manifests define. Its zero value is ready for use.
type Input struct {
	// ToApply says that faas-slice itself will deploy the files, and not faas-cli. A stack then needs no provider.name,
	// and its environment_file must exist.
	ToApply bool

	Entries  []Entry
	Groups   []Group
	Gateways []Gateway
	Problems
	// aliases bounds what the YAML aliases of all files add together.
	aliases safeyaml.Guard
}

// Entry is one function as it is written in a file. It has a Manifest if it is a SharePod, and a Deployment if it comes
// from a stack file.
type Entry struct {
	Source
	Deployment types.FunctionDeployment
	Manifest   *v1.SharePod
}

// Gateway is a provider.gateway of a stack file, other than faas-cli's default.
type Gateway struct {
	Source
	Address string
}

// Group is a FunctionGroup from a manifest.
type Group struct {
	Source
	v1.FunctionGroup
}

// ReadFile reads a file of stacks and manifests. Any errors are kept among the Problems.
func (in *Input) ReadFile(path string) {
	text, err := readText(path)
	if err != nil {
		in.Fail(Source{File: path}, err)
		return
	}
	in.readDocuments(path, text)
}

// Read is ReadFile for a stream.
func (in *Input) Read(name string, r io.Reader) {
	text, err := decode(r)
	if err != nil {
		in.Fail(Source{File: name}, err)
		return
	}
	in.readDocuments(name, text)
}

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB; split it", MaxFileBytes>>20)

func readText(path string) (text string, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = decode(file)
	}
	if about, ok := errors.AsType[*fs.PathError](err); ok {
		err = about.Err // The caller names the file.
	}
	return text, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode reads text of up to MaxFileBytes. It honours a byte order mark, and converts all line endings to "\n".
func decode(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return "", errTooLarge
	} else if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return lineEnds.Replace(string(data)), err
}

var (
	documentStart = regexp.MustCompile(`(?m)^---(\s|$)`)
	// otherSeparators matches YAML's end-of-document marker and %YAML directive, which also separate documents.
	otherSeparators = regexp.MustCompile(`(?m)^(\.\.\.|%YAML)([ \t].*)?$`)
)

// readDocuments splits a file into YAML documents and reads each separately, so that a syntax error or a shell script's
// ${…} in one document does not affect the others.
func (in *Input) readDocuments(file, text string) {
	text = otherSeparators.ReplaceAllString(text, "---")
	from, linesBefore := 0, 0
	for _, next := range append(documentStart.FindAllStringIndex(text, -1), []int{len(text)}) {
		d := document{Input: in, file: file, linesBefore: linesBefore}
		d.read(text[from:next[0]])
		linesBefore += strings.Count(text[from:next[0]], "\n")
		from = next[0]
	}
}

// document reads one YAML document of a file into the Input.
type document struct {
	*Input
	file string
	// linesBefore is the number of lines in the file before this document.
	linesBefore int
	// variables has, for each node into which a ${VAR} went, the names of those variables.
	variables map[*yaml.Node][]string
}

func (d document) at(node *yaml.Node, function string) Source {
	return Source{File: d.file, Line: d.linesBefore + node.Line, Function: function}
}

func (d document) read(text string) {
	root, substituted, err := d.parse(text)
	if err != nil {
		d.Fail(Source{File: d.file}, err)
		return
	}
	if isNull(root) {
		return
	}
	if err := d.aliases.Check(root, MaxFileBytes); err != nil {
		d.failDecoding(Source{File: d.file}, err)
		return
	}
	if substituted {
		d.variables = findVariables(text, root)
	}
	switch {
	case field(root, "kind") != nil:
		d.readManifest(root)
	case field(root, "functions") != nil || field(root, "provider") != nil:
		d.readStack(root)
	default:
		d.Warn(d.at(root, ""), "this document is skipped, as it has neither functions nor a kind")
	}
}

// failDecoding records an error. If that names a line of the document, the problem is placed at that line of the file.
func (d document) failDecoding(at Source, err error) {
	if refused, ok := errors.AsType[*safeyaml.Error](err); ok {
		at.Line, err = d.linesBefore+refused.Line, errors.New(refused.Cause)
	}
	d.Fail(at, err)
}

// parse substitutes ${VAR} from the environment, as faas-cli does, and parses the result. If that fails and the
// document is a manifest, it is parsed without substitution, as kubectl would parse it.
func (d document) parse(text string) (root *yaml.Node, substituted bool, err error) {
	filled, err := substitute(text)
	if errors.Is(err, errNestedSubstitution) {
		err = fmt.Errorf("the document from line %d: %w", d.linesBefore+1, err)
	} else if err != nil {
		line := slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool {
			_, err := envsubst.Parse(line)
			return err != nil
		})
		err = fmt.Errorf("line %d: a ${…} cannot be read (%w); write it like ${VAR:-default}, and $$ for a plain $",
			d.linesBefore+line+1, err)
	} else if root, problem := parseYAML(filled); problem == nil {
		return root, true, nil
	} else {
		// Parsing again after blank lines makes the error's line number count from the start of the file.
		_, err = parseYAML(strings.Repeat("\n", d.linesBefore) + filled)
		err = explainSyntaxError(text, explainPasting(text, cmp.Or(err, problem)))
	}
	if root, problem := parseYAML(text); problem == nil && field(root, "kind") != nil {
		return root, false, nil
	}
	return nil, false, err
}

// explainPasting adds to a syntax error what a copy from a web page or a chat often brings along, and an editor hides.
func explainPasting(text string, err error) error {
	switch {
	case strings.HasPrefix(strings.TrimSpace(text), "```"):
		return fmt.Errorf("%w; remove the lines with ```", err)
	case strings.ContainsRune(text, '\u00a0'):
		return fmt.Errorf("%w; the file has no-break spaces, which YAML does not take for spaces", err)
	case strings.Contains(text, "\n\t"):
		return fmt.Errorf("%w; indent with spaces, and not with tabs", err)
	}
	return err
}
