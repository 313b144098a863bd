package compat_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var record = flag.Bool("record", false, "add today's entries to the lists in testdata/released; no entry is ever removed")

func listPath(name string) string { return filepath.Join("testdata/released", name+".txt") }

// readList returns the entries of a list in testdata/released, which has one entry on each line.
func readList(t *testing.T, name string) []string {
	t.Helper()
	return strings.FieldsFunc(string(readFile(t, listPath(name))), func(r rune) bool { return r == '\n' })
}

// compareWithList returns an error that names each entry of a released list that is not among today's entries.
func compareWithList(t *testing.T, name string, today []string) error {
	t.Helper()
	released := readList(t, name)
	if *record {
		released = slices.Compact(slices.Sorted(slices.Values(slices.Concat(released, today))))
		harness.Must(t, os.WriteFile(listPath(name), []byte(strings.Join(released, "\n")+"\n"), 0o644))
	}
	if len(released) == 0 {
		return errors.New(listPath(name) + " is empty")
	}
	missing := slices.DeleteFunc(released, func(entry string) bool { return slices.Contains(today, entry) })
	if len(missing) > 0 {
		return fmt.Errorf("these entries of %s are released, and today's product lacks them or has changed them:\n%s",
			listPath(name), strings.Join(missing, "\n"))
	}
	return nil
}
