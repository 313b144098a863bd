package sizing_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/weights/sizing"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// sparse is a file that has a header, and then zeros up to its size.
type sparse struct {
	header []byte
	size   int64
}

func whole(content string) sparse { return sparse{[]byte(content), int64(len(content))} }

// repo is a model's files. It counts what is read of them.
type repo struct {
	files        map[string]sparse
	opened, read atomic.Int64
}

func (r *repo) Open(name string) (fs.File, error) {
	file, found := r.files[name]
	if !found {
		return nil, fs.ErrNotExist
	}
	r.opened.Add(1)
	return &openFile{io.LimitReader(io.MultiReader(bytes.NewReader(file.header), zeros{}), file.size), r}, nil
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

type openFile struct {
	content io.Reader
	repo    *repo
}

func (f *openFile) Read(p []byte) (int, error) {
	n, err := f.content.Read(p)
	f.repo.read.Add(int64(n))
	return n, err
}
func (*openFile) Stat() (fs.FileInfo, error) { return nil, fs.ErrInvalid }
func (*openFile) Close() error               { return nil }

// manifest lists the files. The first GGUF file is the model, and "projector" is its projector.
func (r *repo) manifest() *weights.Manifest {
	m := &weights.Manifest{Format: weights.GGUF}
	names := slices.Sorted(maps.Keys(r.files))
	for _, name := range names {
		m.Files = append(m.Files, weights.File{Path: name, Size: r.files[name].size})
	}
	if slices.Contains(names, "config.json") {
		m.Format = weights.Safetensors
	} else {
		m.Main = names[0]
	}
	if slices.Contains(names, "projector") {
		m.Projector = "projector"
	}
	return m
}

func estimate(files map[string]sparse, o sizing.Options) (weights.Need, error) {
	r := &repo{files: files}
	return sizing.Estimate(r, r.manifest(), o)
}

func mustEstimate(t *testing.T, files map[string]sparse, o sizing.Options) weights.Need {
	t.Helper()
	need, err := estimate(files, o)
	if err != nil {
		t.Fatal(err)
	}
	return need
}

// tensor has rows of 1,024 numbers.
type tensor struct {
	name string
	size slice.Bytes
}

// gguf writes a header. A key's value is a text, an int, or a list of ints or texts. The tensors are in 16 bits.
func gguf(keys map[string]any, tensors ...tensor) sparse {
	b := []byte("GGUF")
	u32 := func(n int) { b = binary.LittleEndian.AppendUint32(b, uint32(n)) }
	u64 := func(n int) { b = binary.LittleEndian.AppendUint64(b, uint64(n)) }
	text := func(s string) {
		u64(len(s))
		b = append(b, s...)
	}
	list := func(kind, length int) {
		u32(9)
		u32(kind)
		u64(length)
	}
	u32(3)
	u64(len(tensors))
	u64(len(keys))
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		text(key)
		switch value := keys[key].(type) {
		case string:
			u32(8)
			text(value)
		case int:
			u32(4)
			u32(value)
		case []int:
			list(4, len(value))
			for _, item := range value {
				u32(item)
			}
		case []string:
			list(8, len(value))
			for _, item := range value {
				text(item)
			}
		}
	}
	offset := 0
	for _, t := range tensors {
		text(t.name)
		u32(2)
		u64(1024)
		u64(int(t.size) / 2048)
		u32(1)
		u64(offset)
		offset += int(t.size)
	}
	return sparse{b, int64((len(b)+31)/32*32 + offset)}
}

// safetensors writes a header for tensors of one type.
func safetensors(dtype string, tensors ...tensor) sparse {
	entries := map[string]any{"__metadata__": map[string]string{"format": "pt"}}
	var offset slice.Bytes
	for _, t := range tensors {
		entries[t.name] = map[string]any{
			"dtype": dtype, "shape": []int64{1024, int64(t.size) / 2048}, "data_offsets": []int64{int64(offset), int64(offset + t.size)},
		}
		offset += t.size
	}
	header, _ := json.Marshal(entries) // It holds only texts and numbers.
	return withLength(header, int64(offset))
}

func withLength(header []byte, data int64) sparse {
	return sparse{append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), 8 + int64(len(header)) + data}
}

// layers gives a tensor for each layer. The name has a %d for the layer.
func layers(name string, count int, size slice.Bytes) (tensors []tensor) {
	for i := range count {
		tensors = append(tensors, tensor{fmt.Sprintf(name, i), size})
	}
	return tensors
}

// with returns the keys with some changed.
func with(keys, changes map[string]any) map[string]any {
	keys = maps.Clone(keys)
	maps.Copy(keys, changes)
	return keys
}
