package compat_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// fleet is the part of a reply from /system/fleet that depends on the state directory alone. It leaves out the GPUs'
// UUIDs, which a simulated GPU derives from the directory's path, and the times at which replicas started.
type fleet struct {
	Namespaces []string
	Functions  []map[string]any
	Replicas   []replica
	Groups     []struct {
		Metadata, Spec any
		Status         struct{ Order, Members any }
	}
}

type replica struct {
	Namespace, Name, Revision, State string
	Booking                          struct{ Compute, Limit, Memory, Mode, Parks any }
}

// decodeFleet also drops the statuses' messages, and the replicas that take no calls: the failed update's replica
// keeps starting and crashing.
func decodeFleet(t *testing.T, data []byte) (f fleet) {
	t.Helper()
	harness.Must(t, json.Unmarshal(data, &f))
	for _, function := range f.Functions {
		delete(function, "message")
	}
	f.Replicas = slices.DeleteFunc(f.Replicas, func(r replica) bool { return r.State != "ready" && r.State != "parked" })
	return f
}

// awaitReleasedFleet waits until the provider shows the functions, replicas and groups that c8e5349 showed.
func awaitReleasedFleet(t *testing.T, p *harness.Local) fleet {
	t.Helper()
	released := decodeFleet(t, readFile(t, "testdata/state-fleet.json"))
	harness.Eventually(t, func() error {
		today := decodeFleet(t, []byte(p.Do(t, http.MethodGet, "/system/fleet", "").Body))
		if lost := lostLeaves(leaves(t, released), leaves(t, today)); len(lost) > 0 {
			return fmt.Errorf("the fleet differs from the released one:\n%s", strings.Join(lost, "\n"))
		}
		if len(today.Replicas) != len(released.Replicas) {
			return fmt.Errorf("the replicas are %v, and were %v", today.Replicas, released.Replicas)
		}
		return nil
	})
	return released
}

func TestReleasedStateDirectoryOpensWhole(t *testing.T) {
	p, dir := startOnReleasedState(t)
	if p.Password != "not-a-real-password" {
		t.Error("the stored password was replaced")
	}
	released := awaitReleasedFleet(t, p)
	checkStoredFields(t, dir)

	for _, want := range []struct{ function, variable, value string }{
		{"failed", "VERSION", "1"}, // Version 2 crashes, so the last good version serves.
		{"cpu", "VERSION", "2"},
		{"cpu", "TOKEN", "not-a-real-token"},
		{"cpu.staging", "TOKEN", "not-a-real-staging-token"},
	} {
		if got := p.Call(t, want.function).Env[want.variable]; got != want.value {
			t.Errorf("%s has %s=%q, and should have %q", want.function, want.variable, got, want.value)
		}
	}
	p.AwaitStatus(t, "failed", "the previous one runs in its place", "the weights are missing")

	// Each record is written back through the API with the content that it already has.
	before := statRecords(t, dir)
	for _, function := range released.Functions {
		deployment := function["deployment"].(map[string]any)
		name, namespace := deployment["service"].(string), deployment["namespace"].(string)
		harness.Must(t, p.ScaleFunction(t.Context(), name, namespace, uint64(function["replicas"].(float64))))
	}
	put := func(path string, body []byte) {
		if reply := p.Do(t, http.MethodPut, path, string(body)); reply.Status >= http.StatusMultipleChoices {
			t.Fatalf("PUT %s gave %+v", path, reply)
		}
	}
	put("/system/namespace/staging", []byte(p.Do(t, http.MethodGet, "/system/namespace/staging", "").Body))
	var groups []json.RawMessage
	harness.Must(t, json.Unmarshal([]byte(p.Do(t, http.MethodGet, "/system/groups", "").Body), &groups))
	put("/system/groups", groups[0]) // The declared group "chain" sorts before the derived group "cpu.calls".

	for path, after := range statRecords(t, dir) {
		if after.ModTime().Equal(before[path].ModTime()) && os.SameFile(after, before[path]) {
			t.Errorf("%s was not rewritten, so this test cannot tell whether a rewrite loses a field", path)
		}
	}
	// Scaling by hand changes these three fields.
	checkStoredFields(t, dir, ".reason", ".floor", ".floorSince")
}

// recordPaths lists the JSON files of the released state directory, relative to that directory.
func recordPaths(t *testing.T) (paths []string) {
	t.Helper()
	harness.Must(t, fs.WalkDir(os.DirFS("testdata/state"), ".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".json" {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func statRecords(t *testing.T, dir string) map[string]fs.FileInfo {
	t.Helper()
	infos := map[string]fs.FileInfo{}
	for _, path := range recordPaths(t) {
		info, err := os.Stat(filepath.Join(dir, path))
		harness.Must(t, err)
		infos[path] = info
	}
	return infos
}

// checkStoredFields checks that the files in dir have every released field and value, but for the ignored fields.
func checkStoredFields(t *testing.T, dir string, ignored ...string) {
	t.Helper()
	for _, path := range recordPaths(t) {
		released := leaves(t, json.RawMessage(readFile(t, filepath.Join("testdata/state", path))))
		for _, field := range ignored {
			delete(released, field)
		}
		today := leaves(t, json.RawMessage(readFile(t, filepath.Join(dir, path))))
		for _, lost := range lostLeaves(released, today) {
			t.Errorf("%s: %s", path, lost)
		}
	}
}
