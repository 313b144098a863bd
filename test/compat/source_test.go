package compat_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const module = "github.com/faas-slice/faas-slice"

// keyPattern matches the key of an annotation or a label. A key that ends in "-" or "http." is a prefix of keys.
var keyPattern = regexp.MustCompile(
	`^((faas-slice/|kubeshare/|com\.openfaas\.|app\.kubernetes\.io/)[\w.-]*([\w-]|http\.)|faas_function|openfaas)$`)

func TestReleasedGoNamesAndKeysRemain(t *testing.T) {
	packages, constants := typeCheckProduct(t)
	t.Run("GoNames", func(t *testing.T) {
		var entries []string
		for path, pkg := range packages {
			// The signatures in handlers and k8s name internal types, which may move and be renamed.
			if withTypes := strings.HasPrefix(path, "pkg/"); withTypes || path == "handlers" || path == "k8s" {
				entries = append(entries, describePackage(path, pkg, withTypes)...)
			}
		}
		harness.Must(t, compareWithList(t, "go", entries))
	})
	t.Run("Keys", func(t *testing.T) {
		var entries []string
		for _, text := range constants {
			if keyPattern.MatchString(text) {
				entries = append(entries, text)
			}
		}
		harness.Must(t, compareWithList(t, "keys", entries))
	})
}

// typeCheckProduct type-checks the packages that the binary is built from. It returns the packages by their path
// within the module, and the value of every constant string expression in them.
func typeCheckProduct(t *testing.T) (packages map[string]*types.Package, constants []string) {
	cmd := exec.CommandContext(t.Context(), "go", "list", raceFlag(), "-buildvcs=false", "-deps", "-export",
		"-json=ImportPath,Dir,GoFiles,Export", module+"/internal/cli")
	cmd.Stderr = t.Output()
	listing, err := cmd.Output()
	harness.Must(t, err)

	fileSet := token.NewFileSet()
	exportFiles := map[string]string{}
	config := types.Config{Importer: importer.ForCompiler(fileSet, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exportFiles[path])
	})}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
	packages = map[string]*types.Package{}
	// The listing names each package after the packages that it imports.
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var listed struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
		}
		harness.Must(t, decoder.Decode(&listed))
		exportFiles[listed.ImportPath] = listed.Export
		path, ours := strings.CutPrefix(listed.ImportPath, module+"/")
		if !ours {
			continue
		}
		var files []*ast.File
		for _, name := range listed.GoFiles {
			file, err := parser.ParseFile(fileSet, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution)
			harness.Must(t, err)
			files = append(files, file)
		}
		packages[path], err = config.Check(listed.ImportPath, fileSet, files, info)
		harness.Must(t, err)
	}
	for _, expression := range info.Types {
		if expression.Value != nil && expression.Value.Kind() == constant.String {
			constants = append(constants, constant.StringVal(expression.Value))
		}
	}
	return packages, constants
}

// describePackage lists a package's exported names, with the exported fields and methods of its types.
func describePackage(path string, pkg *types.Package, withTypes bool) (entries []string) {
	add := func(kind, owner string, object types.Object) {
		if !object.Exported() {
			return
		}
		entry := fmt.Sprintf("%s %s%s %s", path, owner, object.Name(), kind)
		if withTypes {
			entry += " " + describeType(object)
		}
		entries = append(entries, entry)
	}
	for _, name := range pkg.Scope().Names() {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			add("const", "", object)
		case *types.Var:
			add("var", "", object)
		case *types.Func:
			add("func", "", object)
		case *types.TypeName:
			if !object.Exported() {
				continue
			}
			add("type", "", object)
			if structure, ok := object.Type().Underlying().(*types.Struct); ok {
				for field := range structure.Fields() {
					add("field", name+".", field)
				}
			}
			// The methods of a pointer include those of its value. A value's methods are listed twice,
			// so that a change to a pointer receiver shows.
			receivers := map[string]types.Type{"method": object.Type(), "pointer-method": types.NewPointer(object.Type())}
			for kind, receiver := range receivers {
				for method := range types.NewMethodSet(receiver).Methods() {
					// Methods that are promoted from another module's type follow from the embedded field.
					if owner := method.Obj().Pkg(); owner != nil && strings.HasPrefix(owner.Path(), module) {
						add(kind, name+".", method.Obj())
					}
				}
			}
		}
	}
	return entries
}

// describeType writes an object's type, and a constant's value. Parameter names are left out, as no caller sees them.
func describeType(object types.Object) string {
	write := func(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }
	switch object := object.(type) {
	case *types.Const:
		return write(object.Type()) + " = " + object.Val().ExactString()
	case *types.TypeName:
		if _, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
			return "struct"
		}
		return write(object.Type().Underlying())
	case *types.Func:
		signature := object.Signature()
		params, results := unnamed(signature.Params()), unnamed(signature.Results())
		return strings.TrimPrefix(write(types.NewSignatureType(nil, nil, nil, params, results, signature.Variadic())), "func")
	}
	return write(object.Type())
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var variables []*types.Var
	for variable := range tuple.Variables() {
		variables = append(variables, types.NewParam(token.NoPos, nil, "", variable.Type()))
	}
	return types.NewTuple(variables...)
}
