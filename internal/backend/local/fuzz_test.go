package local

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

func FuzzStateFileLoadsOrItsErrorNamesIt(f *testing.F) {
	released, _ := filepath.Glob("../../../test/compat/testdata/state/functions/openfaas-fn/*.json")
	for _, path := range released {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(strings.TrimSuffix(filepath.Base(path), ".json"), text)
	}
	f.Fuzz(func(t *testing.T, name string, text []byte) {
		if function.CheckName("name", name) != nil {
			t.Skip("no such file is listed")
		}
		ref := function.Ref{Name: name, Namespace: function.DefaultNamespace}
		files := store{dir: t.TempDir()}
		must(t, os.MkdirAll(filepath.Dir(files.path(ref)), 0o700))
		must(t, os.WriteFile(files.path(ref), text, 0o600))
		r, err := files.load(ref)
		if err != nil {
			if !strings.Contains(err.Error(), name+".json") {
				t.Fatalf("the error is %v", err)
			}
			return
		}
		p := &Provider{config: Config{AllowHost: true, Limits: function.DefaultLimits()}}
		p.parsePrevious(r)
		e := p.newEntry(r)
		if e.ref() != ref || (e.function == nil) == (e.invalid == "") || e.invalid == "" && e.forControl().Count.Replicas < 0 {
			t.Fatalf("it loads as %+v", e)
		}
	})
}
