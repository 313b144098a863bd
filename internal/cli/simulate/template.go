package simulate

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/netip"
	"os"
	"strings"
	"text/template"
	"unicode/utf8"

	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
)

//go:embed templates
var builtIns embed.FS

// maxTemplateBytes limits the size of a template file. It is more than an API server stores in one object.
const maxTemplateBytes = 2 << 20

// identity is what a template can read about the object that it renders, either as {{ Name }} or as {{ .Name }}.
type identity struct {
	Name, Namespace string
	Index           int
}

// objectTemplate is a parsed template, with the --param values that override its fields. It is not safe for concurrent
// use.
type objectTemplate struct {
	text *template.Template
	// builtIn says that the template is the embedded one, and not a file of the user's.
	builtIn bool
	params  []param
	// current is the object being rendered, which the template functions Name, Namespace and Index read.
	current identity
}

// loadTemplate parses the template in file, or the embedded template named builtIn if file is empty.
func loadTemplate(file, builtIn string, params []string) (*objectTemplate, error) {
	t := &objectTemplate{builtIn: file == ""}
	for _, text := range params {
		p, err := parseParam(text)
		if err != nil {
			return nil, err
		}
		t.params = append(t.params, p)
	}
	data, err := builtIns.ReadFile("templates/" + builtIn)
	if t.builtIn {
		file = "built-in " + builtIn
	} else {
		data, err = readTemplate(file)
	}
	if err != nil {
		return nil, fmt.Errorf("--template: %w", err)
	}
	source := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
	t.text, err = template.New(file).Funcs(template.FuncMap{
		"Name":      func() string { return t.current.Name },
		"Namespace": func() string { return t.current.Namespace },
		"Index":     func() int { return t.current.Index },
		"AddCIDR":   addCIDR,
	}).Parse(source)
	if err != nil {
		return nil, fmt.Errorf("%w; a template has Name, Namespace, Index and AddCIDR, "+
			"in the syntax of Go's text/template", err)
	}
	for _, defined := range t.text.Templates() {
		markLines(defined.Root, source)
	}
	return t, nil
}

func readTemplate(file string) ([]byte, error) {
	opened, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, maxTemplateBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxTemplateBytes:
		return nil, fmt.Errorf("%s is over %d MiB; a template holds one object", file, maxTemplateBytes>>20)
	case !utf8.Valid(data) || strings.Contains(string(data), lineMark):
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as that", file)
	}
	return data, nil
}

func (t *objectTemplate) render(id identity) (*document, error) {
	t.current = id
	var marked boundedOutput
	if err := t.text.Execute(&marked, id); err != nil {
		return nil, fmt.Errorf("%w (making %s)", err, id.Name)
	}
	doc := &document{identity: id, file: t.text.Name(), params: t.params}
	if err := doc.parse(unmarkLines(marked.text.String())); err != nil {
		return nil, err
	}
	for i, p := range t.params {
		if err := p.apply(doc.root, paramLine(i)); err != nil {
			return nil, err
		}
	}
	// The check comes last, because a --param may replace a value that aliases refer to.
	if refused, ok := errors.AsType[*safeyaml.Error](new(safeyaml.Guard).Check(doc.root, maxTemplateBytes)); ok {
		return nil, doc.errorAt(refused.Line, errors.New(refused.Cause))
	}
	return doc, nil
}

// boundedOutput collects what a template writes, and stops a template whose loops write far more than one object.
type boundedOutput struct{ text strings.Builder }

func (o *boundedOutput) Write(p []byte) (int, error) {
	// The marks of the lines take room too.
	const limit = 2 * maxTemplateBytes
	if o.text.Len()+len(p) > limit {
		return 0, fmt.Errorf("template: it writes over %d MiB; a template holds one object", limit>>20)
	}
	return o.text.Write(p)
}

// addCIDR returns the subnet that lies steps subnets of the same size after cidr: 10.0.0.0/24 and 2 give 10.0.2.0/24.
// The host bits of the address are kept.
func addCIDR(cidr string, steps int) (string, error) {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil {
		return "", fmt.Errorf("%q is not a subnet; write it like 10.128.0.0/24", cidr)
	}
	bytes, bits := prefix.Addr().AsSlice(), prefix.Addr().BitLen()
	sum := new(big.Int).Lsh(big.NewInt(int64(steps)), uint(bits-prefix.Bits()))
	sum.Add(sum, new(big.Int).SetBytes(bytes))
	if sum.Sign() < 0 || sum.BitLen() > bits {
		return "", fmt.Errorf("%d subnets on from %s is past the end of the addresses; "+
			"start lower, or take smaller subnets", steps, cidr)
	}
	address, _ := netip.AddrFromSlice(sum.FillBytes(bytes)) // The bytes came from an address, so their length is valid.
	return netip.PrefixFrom(address, prefix.Bits()).String(), nil
}
