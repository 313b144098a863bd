package store

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/internal/weights/hub"
)

const (
	size  = 1 << 20
	large = "model.safetensors"
)

// fixture is a hub with one model, and an empty store.
type fixture struct {
	*testing.T
	hub     *fakehub.Hub
	client  hub.Client
	store   *Store
	model   *weights.Manifest
	content []byte
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, hub: fakehub.Start(t), store: New(filepath.Join(t.TempDir(), "weights")), content: make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(f.content)
	f.client = hub.Client{Endpoint: f.hub.URL}
	f.model = f.push("{}", f.content)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) push(config string, content []byte) *weights.Manifest {
	f.hub.Add("acme/m", fakehub.Files{
		large: fakehub.Bytes(content), "config.json": fakehub.Text(config), "1_Pooling/config.json": fakehub.Text(""),
	})
	m, err := f.client.Resolve(f.Context(), weights.Source{Repo: "acme/m"}, "")
	f.must(err)
	return &m
}

func (f *fixture) fetch() error { return f.store.Fetch(f.Context(), f.client, f.model, nil) }

// expectWhole fetches the model, and checks how often its large file has been sent by then. Each Resolve takes one byte.
func (f *fixture) expectWhole(timesSent float64) {
	f.Helper()
	f.must(f.fetch())
	got, err := os.ReadFile(filepath.Join(f.store.Dir(f.model), large))
	if err != nil || !bytes.Equal(got, f.content) || !f.store.Has(f.model) {
		f.Fatalf("the file has %d bytes, %v", len(got), err)
	}
	if extra := f.hub.Counts().BytesOf[large] - int64(timesSent*size); timesSent > 0 && (extra < 0 || extra > 3) {
		f.Errorf("%d bytes were sent beyond %v times the file", extra, timesSent)
	}
}

func (f *fixture) expectFailure(words ...string) {
	f.Helper()
	err := f.fetch()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			f.Fatalf("got %v, without %q", err, word)
		}
	}
	list, _ := f.store.List()
	if _, err := os.Stat(f.store.Dir(f.model)); err == nil || f.store.Has(f.model) || len(list) > 0 && list[0].Complete {
		f.Errorf("the model looks complete: %+v", list)
	}
}

// holdHalfway starts a download, and returns once the hub holds it in the middle of the large file.
func (f *fixture) holdHalfway() (cancel func()) {
	f.hub.SetFaults(fakehub.Faults{HoldAt: size / 2})
	ctx, stop := context.WithCancel(f.Context())
	ended, m := make(chan error, 1), f.model
	go func() { ended <- f.store.Fetch(ctx, f.client, m, nil) }()
	for bytesBelow(f.partPath()) < size/2 {
		select {
		case err := <-ended:
			f.Fatal(err)
		case <-time.After(time.Millisecond):
		}
	}
	return func() {
		stop()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			f.Errorf("a cancelled download gave %v", err)
		}
		for f.hub.Counts().Sending > 0 {
			time.Sleep(time.Millisecond)
		}
		f.hub.SetFaults(fakehub.Faults{})
	}
}

func (f *fixture) partPath() string {
	return (&download{store: f.store, id: f.model.ID()}).partPath(weights.File{Path: large})
}

func TestFetchListAndRemove(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	f := newFixture(t)
	var last weights.Download
	f.must(f.store.Fetch(t.Context(), f.client, f.model, func(progress weights.Download) { last = progress }))
	f.expectWhole(1)
	if last != (weights.Download{Done: size + 2, Total: size + 2}) {
		t.Errorf("the last progress was %+v", last)
	}
	f.must(filepath.WalkDir(f.store.Dir(f.model), func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if mode := info.Mode(); mode != 0o444 && mode != fs.ModeDir|0o755 {
			t.Errorf("%s is %v", path, mode)
		}
		return err
	}))
	f.must(os.Mkdir(filepath.Join(f.store.dir, "lost+found"), 0o700))
	list, err := f.store.List()
	if err != nil || len(list) != 1 || !list[0].Complete || list[0].Bytes != size+2 || list[0].Name != f.model.Name() ||
		time.Since(list[0].Fetched) > time.Hour {
		t.Fatalf("the list is %+v, %v", list, err)
	}
	for _, id := range []string{"", "..", "lost+found"} {
		if f.store.Remove(id) == nil {
			t.Errorf("%q was removed", id)
		}
	}
	f.must(errors.Join(f.store.Remove(f.model.ID()), f.store.Remove(f.model.ID())))
	if list, _ := f.store.List(); len(list) > 0 || bytesBelow(f.store.dir) > 0 {
		t.Errorf("the list is %+v", list)
	}
}

func TestFetchResumes(t *testing.T) {
	for name, test := range map[string]func(*fixture){
		"after it was cancelled": func(f *fixture) {
			cancel := f.holdHalfway()
			if err := New(f.store.dir).Remove(f.model.ID()); !errors.Is(err, ErrBusy) {
				f.Errorf("removing it meanwhile gave %v", err)
			}
			cancel()
			if list, _ := f.store.List(); len(list) != 1 || list[0].Complete || list[0].Bytes < size/2 || f.store.Has(f.model) {
				f.Errorf("the list is %+v", list)
			}
			f.expectWhole(1)
		},
		"after each broken connection": func(f *fixture) {
			f.hub.SetFaults(fakehub.Faults{CutAfter: size / 10})
			f.expectWhole(1)
		},
		"after errors of the server": func(f *fixture) {
			f.hub.SetFaults(fakehub.Faults{Status: http.StatusBadGateway, Times: 7})
			f.expectWhole(1)
		},
		"after a stall": func(f *fixture) {
			f.holdHalfway()()
			f.hub.SetFaults(fakehub.Faults{HoldAt: size / 2})
			f.client.StallTimeout = 50 * time.Millisecond
			f.expectFailure("sent nothing for 50ms")
			f.hub.SetFaults(fakehub.Faults{})
			f.client.StallTimeout = 0
			f.expectWhole(0)
		},
		"from a server that ignores ranges": func(f *fixture) {
			f.holdHalfway()()
			f.hub.SetFaults(fakehub.Faults{IgnoreRange: true})
			f.expectWhole(1.5)
		},
		"from the start where the part is damaged": func(f *fixture) {
			f.holdHalfway()()
			f.must(os.WriteFile(f.partPath(), make([]byte, size/2), 0o600))
			f.expectWhole(2)
		},
		"from the start where the part is too long": func(f *fixture) {
			f.holdHalfway()()
			f.must(os.Truncate(f.partPath(), size+1))
			f.expectWhole(1.5)
		},
		"with only the file that someone removed": func(f *fixture) {
			f.expectWhole(1)
			f.must(os.Remove(filepath.Join(f.store.Dir(f.model), "config.json")))
			f.expectWhole(1)
		},
		"into the empty folder that a kubelet has made": func(f *fixture) {
			f.must(os.MkdirAll(f.store.Dir(f.model), 0o755))
			f.expectWhole(1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t))
		})
	}
}

func TestPowerCutBeforeTheFilesHaveReachedTheDisk(t *testing.T) {
	for name, timesSent := range map[string]float64{"intact": 1, "lost": 2} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			ctx, cutPower := context.WithCancel(t.Context())
			defer cutPower()
			_ = f.store.Fetch(ctx, f.client, f.model, func(weights.Download) {
				if f.store.Has(f.model) {
					cutPower()
				}
			})
			if path := filepath.Join(f.store.Dir(f.model), large); name == "lost" {
				f.must(errors.Join(os.Remove(path), os.WriteFile(path, make([]byte, size), 0o400)))
			}
			f.store.boot = "the next boot"
			if list, _ := f.store.List(); f.store.Has(f.model) || list[0].Complete || len(f.store.filesByChecksum()) > 0 {
				t.Fatalf("the model is trusted: %+v", list)
			}
			f.expectWhole(timesSent)
			f.store.boot = "a boot after the sync"
			if !f.store.Has(f.model) {
				t.Error("the model is still suspect")
			}
		})
	}
}

// Hugging Face does not send over 50 GB in one reply. Here the limit is a quarter of the file.
func TestLargeFileIsAskedForInPieces(t *testing.T) {
	f := newFixture(t)
	f.store.maxRequest = size / 4
	before := f.hub.Counts().Requests
	f.expectWhole(1)
	const configuration, perPiece = 1, 2 // The hub redirects to its storage.
	if got := f.hub.Counts().Requests - before; got != configuration+4*perPiece {
		t.Errorf("it took %d requests", got)
	}
}

func TestFileThatCannotBeOpenedForTheSyncIsKept(t *testing.T) {
	f := newFixture(t)
	// A file that is away for the moment stands for any failure to open it, such as a lack of descriptors.
	config, away := filepath.Join(f.store.Dir(f.model), "config.json"), filepath.Join(t.TempDir(), "away")
	err := f.store.Fetch(t.Context(), f.client, f.model, func(weights.Download) { _ = os.Rename(config, away) })
	if err == nil || !f.store.isUnsynced(f.model.ID()) {
		t.Fatalf("it counts as synced, after %v", err)
	}
	f.must(os.Rename(away, config))
	f.expectWhole(1)
}

func TestWrongChecksum(t *testing.T) {
	f := newFixture(t)
	f.hub.SetFaults(fakehub.Faults{Corrupt: true})
	f.expectFailure(large+" has a wrong checksum", "check the mirror")
	if delay := RetryDelay(f.fetch(), 1); bytesBelow(f.store.partialDir(f.model.ID())) > 2 || delay < time.Minute {
		t.Errorf("the wrong bytes are kept, or are fetched again after only %v", delay)
	}
	f.hub.SetFaults(fakehub.Faults{})
	f.expectWhole(3)

	f.model.Files[1].Checksum = weights.GitPrefix + strings.Repeat("0", 40)
	f.must(os.RemoveAll(f.store.dir))
	f.expectFailure("config.json has a wrong checksum")
}

func TestDiskWithoutRoom(t *testing.T) {
	f := newFixture(t)
	room := func(bytes int64) { f.store.freeBytes = func(string) (int64, error) { return spareBytes + bytes, nil } }
	room(size / 2)
	f.expectFailure("1.0 MiB are still to be fetched, and it has 512 KiB to spare", "faas-slice weights --prune")

	// What another download has yet to write is not free.
	first, second := f.model, f.push("{}", make([]byte, size))
	room(size + size/4)
	cancel := f.holdHalfway()
	f.model = second
	f.expectFailure("has no room")
	cancel()

	// What has been fetched needs no room again.
	f.model = first
	room(size/2 + 2)
	f.expectWhole(1)
}

func TestNamesCannotLeaveTheFolder(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"../escaped", "a/../../escaped", filepath.Join(f.store.dir, "escaped"), "", "."} {
		f.model.Files[0].Path = name
		f.expectFailure("is not a file within the model's folder")
	}
	if entries, _ := os.ReadDir(filepath.Dir(f.store.dir)); len(entries) > 0 {
		t.Errorf("it wrote %v", entries)
	}
}

// Each Store stands for a process of its own, as they share nothing but the folder.
func TestFileIsFetchedOnceForAllModelsAndProcesses(t *testing.T) {
	f := newFixture(t)
	first, second := f.model, f.push(`{"newer": true}`, f.content)
	var all sync.WaitGroup
	for _, m := range []*weights.Manifest{first, second, first, second} {
		all.Go(func() {
			if err := New(f.store.dir).Fetch(t.Context(), f.client, m, nil); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	f.must(f.store.Remove(first.ID()))
	f.model = second
	f.expectWhole(1)

	// A file that is shared takes no room.
	f.store.freeBytes = func(string) (int64, error) { return spareBytes + 100, nil }
	f.model = f.push(`{"newest": true}`, f.content)
	f.expectWhole(1)
}

func TestFetchAndRemoveAtTheSameTime(t *testing.T) {
	f := newFixture(t)
	f.model = f.push("{}", []byte("small"))
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			for s, i := New(f.store.dir), 0; i < 10; i++ {
				fetchErr, removeErr := s.Fetch(t.Context(), f.client, f.model, nil), s.Remove(f.model.ID())
				if fetchErr != nil || removeErr != nil && !errors.Is(removeErr, ErrBusy) {
					t.Error(fetchErr, removeErr)
				}
			}
		})
	}
	all.Wait()
	if locks, _ := os.ReadDir(filepath.Join(f.store.dir, locksFolder)); len(locks) > 0 {
		t.Errorf("locks are left: %v", locks)
	}
}

func TestTwinIsCopiedWhereItCannotBeLinked(t *testing.T) {
	f := newFixture(t)
	f.expectWhole(1)
	d := &download{store: f.store, client: f.client, manifest: f.model, id: strings.Repeat("0", 32)}
	file := f.model.Files[2]
	f.must(makeFolders(f.store.checkedDir(d.id)))
	f.must(d.fetchPart(t.Context(), file, f.store.filesByChecksum()))
	if got, err := os.ReadFile(d.checkedPath(file)); !bytes.Equal(got, f.content) {
		t.Errorf("the copy has %d bytes, %v", len(got), err)
	}
	f.expectWhole(1)
}
