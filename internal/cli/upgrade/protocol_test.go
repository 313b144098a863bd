package upgrade

import (
	"cmp"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add new fields to testdata/fields.txt")

// The messages are made of types that other packages own, and go from one release to the next.
func TestMessagesKeepTheirFields(t *testing.T) {
	var now []string
	for _, message := range []any{order{}, report{}, progress{}, state{}, commit{}, news{}, eviction{}} {
		now = append(now, fields(reflect.TypeOf(message).Name(), reflect.TypeOf(message))...)
	}
	const path = "testdata/fields.txt"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.Fields(string(text))
	for _, field := range promised {
		if !slices.Contains(now, field) {
			t.Errorf("%s is gone, but earlier releases send it", field)
		}
	}
	added := slices.DeleteFunc(now, func(field string) bool { return slices.Contains(promised, field) })
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(append(promised, added...), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if len(added) > 0 {
		t.Errorf("%v are new; make sure that they may be missing, as earlier releases do not send them, and run this with -update", added)
	}
}

// fields lists the JSON path and the kind of each value in a type. It leaves out the inside of types that others promise.
func fields(path string, t reflect.Type) (found []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || !strings.Contains(t.PkgPath(), "faas-slice") || strings.Contains(t.PkgPath(), "/apis/") {
		return []string{path + ":" + t.Kind().String()}
	}
	for f := range t.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case f.Anonymous:
			found = append(found, fields(path, f.Type)...)
		case name != "-" && f.IsExported():
			found = append(found, fields(path+"."+cmp.Or(name, f.Name), f.Type)...)
		}
	}
	return found
}
