// Package compat_test checks that today's product keeps the promises of the released commit c8e5349. The product must
// open that commit's stored state and cluster objects without replacing a replica, and must still have that commit's
// flags, routes, JSON fields, metrics, keys and exported Go names. testdata/README.md says how the records were made.
package compat_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	_ "github.com/faas-slice/faas-slice/internal/cli" // Go then knows that a change to the product outdates these results.
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var binaries harness.Binaries

func TestMain(m *testing.M) { os.Exit(harness.BuildAndRun(m, &binaries, raceFlag())) }

// raceFlag returns the -race flag that these tests were built with. A go command that is given the same flag finds
// the product's packages already compiled.
func raceFlag() string {
	info, ok := debug.ReadBuildInfo()
	enabled := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	return fmt.Sprint("-race=", enabled)
}

// startOnReleasedState starts today's provider on a copy of testdata/state, and returns the provider and the copy's
// path. The stored functions run the command "testfn", so the test function's folder is put on PATH.
func startOnReleasedState(t *testing.T) (*harness.Local, string) {
	t.Helper()
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(dir, os.DirFS("testdata/state")))
	t.Setenv("PATH", filepath.Dir(binaries.Function)+string(os.PathListSeparator)+os.Getenv("PATH"))
	return harness.StartLocal(t, binaries, dir, "--simulate-gpus", "2x16Gi", "--engine", "no-such-engine"), dir
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	return data
}

// leaves encodes a value as JSON, and returns each string, number, boolean and null in it by its path,
// such as ".functions[0].revision". An empty object or array has no leaf.
func leaves(t *testing.T, value any) map[string]any {
	t.Helper()
	data, err := json.Marshal(value)
	harness.Must(t, err)
	var decoded any
	harness.Must(t, json.Unmarshal(data, &decoded))

	found := map[string]any{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, field := range value {
				walk(path+"."+key, field)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), item)
			}
		default:
			found[path] = value
		}
	}
	walk("", decoded)
	return found
}

// lostLeaves describes each released leaf that today's value lacks or has changed. Today's value may have more leaves.
func lostLeaves(released, today map[string]any) (lost []string) {
	for _, path := range slices.Sorted(maps.Keys(released)) {
		if today[path] != released[path] {
			lost = append(lost, fmt.Sprintf("%s was %v, and is %v", path, released[path], today[path]))
		}
	}
	return lost
}
