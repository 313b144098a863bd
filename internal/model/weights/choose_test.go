package weights_test

import (
	"fmt"
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

func listed(names string) (files []weights.File) {
	for _, name := range strings.Fields(names) {
		files = append(files, weights.File{Path: name, Size: int64(len(name))})
	}
	return files
}

const (
	quantised = "README.md .gitattributes m-Q2_K.gguf m-Q4_0.gguf m-Q4_K_M.gguf m-Q8_0.gguf m-f16.gguf imatrix.gguf"
	inFolders = "BF16/m-BF16-00001-of-00002.gguf BF16/m-BF16-00002-of-00002.gguf Q4_K_M/m-Q4_K_M-00001-of-00002.gguf " +
		"Q4_K_M/m-Q4_K_M-00002-of-00002.gguf mmproj-F32.gguf mmproj-F16.gguf config.json"
	llama = "config.json generation_config.json tokenizer.json tokenizer_config.json chat_template.jinja " +
		"model-00001-of-00002.safetensors model-00002-of-00002.safetensors model.safetensors.index.json"
	clutter = " README.md LICENSE.txt original/consolidated.00.pth original/params.json onnx/model.onnx onnx/config.json " +
		"pytorch_model.bin pytorch_model.bin.index.json tf_model.h5 training_args.bin trainer_state.json eval_results.json"
	sentences = "config.json model.safetensors modules.json vocab.txt 1_Pooling/config.json 2_Dense/config.json 2_Dense/model.safetensors"
	pipeline  = "model_index.json unet/config.json unet/diffusion_pytorch_model.safetensors tokenizer/vocab.json"
)

func TestChoose(t *testing.T) {
	for name, c := range map[string]struct {
		listing, asked string
		format         weights.Format
		// want has the files, with the GGUF model's first. others are the GGUF files that are named.
		want, main, projector, others string
	}{
		"Q4_K_M first":   {listing: quantised, want: "m-Q4_K_M.gguf", main: "m-Q4_K_M.gguf", others: "m-Q4_0.gguf m-Q8_0.gguf m-f16.gguf m-Q2_K.gguf"},
		"a file":         {listing: quantised, asked: "m-Q2_K.gguf", want: "m-Q2_K.gguf", main: "m-Q2_K.gguf"},
		"a quantisation": {listing: quantised, asked: "q8_0", want: "m-Q8_0.gguf", main: "m-Q8_0.gguf"},
		"a longer name is another quantisation": {
			listing: "a.Q4_0_4_4.gguf a.IQ4_K_M.gguf a.fp16.gguf", want: "a.fp16.gguf", main: "a.fp16.gguf", others: "a.IQ4_K_M.gguf a.Q4_0_4_4.gguf",
		},
		"parts in a folder, with the projector above": {
			listing: inFolders, want: "Q4_K_M/m-Q4_K_M-00001-of-00002.gguf Q4_K_M/m-Q4_K_M-00002-of-00002.gguf mmproj-F16.gguf",
			main: "Q4_K_M/m-Q4_K_M-00001-of-00002.gguf", projector: "mmproj-F16.gguf", others: "BF16/m-BF16-00001-of-00002.gguf",
		},
		"a folder": {
			listing: inFolders, asked: "BF16/", want: "BF16/m-BF16-00001-of-00002.gguf BF16/m-BF16-00002-of-00002.gguf mmproj-F16.gguf",
			main: "BF16/m-BF16-00001-of-00002.gguf", projector: "mmproj-F16.gguf",
		},
		"a later part": {
			listing: "m-00001-of-00002.gguf m-00002-of-00002.gguf", asked: "m-00002-of-00002.gguf",
			want: "m-00001-of-00002.gguf m-00002-of-00002.gguf", main: "m-00001-of-00002.gguf",
		},
		"a model that lacks a part comes last": {
			listing: "m-Q4_K_M-00001-of-00002.gguf m-Q2_K.gguf", want: "m-Q2_K.gguf", main: "m-Q2_K.gguf", others: "m-Q4_K_M-00001-of-00002.gguf",
		},
		"its own projector": {
			listing: "gemma-3-Q8_0.gguf mmproj-gemma-3-f32.gguf mmproj-llava-f16.gguf", want: "gemma-3-Q8_0.gguf mmproj-gemma-3-f32.gguf",
			main: "gemma-3-Q8_0.gguf", projector: "mmproj-gemma-3-f32.gguf",
		},
		"GGUF before safetensors":    {listing: llama + " m.GGUF", want: "m.GGUF", main: "m.GGUF"},
		"safetensors for an engine":  {listing: llama + clutter + " m.gguf", format: weights.Safetensors, want: llama},
		"safetensors by their name":  {listing: llama + clutter, asked: "model-00002-of-00002.safetensors", want: llama},
		"no consolidated copy":       {listing: llama + " consolidated.safetensors consolidated.safetensors.index.json", want: llama},
		"no whole copy, and no fp16": {listing: llama + " model.safetensors model.fp16.safetensors", want: llama},
		"only Mistral's format":      {listing: "params.json consolidated.safetensors tekken.json", want: "params.json consolidated.safetensors tekken.json"},
		"sentence-transformers":      {listing: sentences + clutter + " 2_Dense/pytorch_model.bin openvino/m.bin", want: sentences},
		"the only folder with a model": {
			listing: "README.md v1/config.json v1/model.safetensors", format: weights.Safetensors, want: "v1/config.json v1/model.safetensors", main: "v1",
		},
		"PyTorch with no engine": {
			listing: "config.json vocab.txt labels.csv" + clutter, want: "config.json vocab.txt labels.csv pytorch_model.bin pytorch_model.bin.index.json",
		},
		"ONNX with no engine":     {listing: "README.md config.json onnx/model.onnx", want: "config.json onnx/model.onnx"},
		"one file with no engine": {listing: "a/x.onnx b/y.onnx", asked: "a/x.onnx", want: "a/x.onnx", main: "a/x.onnx"},
		"a folder with no engine": {listing: "a/x.onnx a/x.json ab/y.onnx", asked: "a", want: "a/x.onnx a/x.json", main: "a"},
		"a pipeline":              {listing: pipeline + " all.safetensors all.ckpt unet/diffusion_pytorch_model.fp16.safetensors", want: pipeline},
		"names that leave":        {listing: `../a-Q4_K_M.gguf /b-Q4_K_M.gguf c\..\d-Q4_K_M.gguf e.gguf`, want: "e.gguf", main: "e.gguf"},
	} {
		t.Run(name, func(t *testing.T) {
			m, err := weights.Choose(listed(c.listing), c.asked, c.format)
			want := listed(strings.Join(slices.Sorted(strings.FieldsSeq(c.want)), " "))
			if err != nil || !slices.Equal(m.Files, want) || m.Main != c.main || m.Projector != c.projector || strings.Join(m.Others, " ") != c.others {
				t.Errorf("got %+v, %v", m, err)
			}
		})
	}
}

func TestChooseRefusesWithTheCure(t *testing.T) {
	var many strings.Builder
	for i := range weights.MaxFiles + 1 {
		fmt.Fprintf(&many, "voice%d.onnx ", i)
	}
	for _, c := range []struct {
		listing, asked string
		format         weights.Format
		want           string
	}{
		{"", "", "", "it has no files"},
		{"README.md", "", "", "it has no weights, only README.md"},
		{llama, "", weights.GGUF, "it has safetensors: serve them with the engine vllm or sglang"},
		{llama, "config.json", weights.GGUF, "config.json is not a GGUF file"},
		{quantised, "", weights.Safetensors, "m-Q2_K.gguf: serve one with the engine llama.cpp"},
		{quantised, "m-Q8_0.gguf", weights.Safetensors, "serve one with the engine llama.cpp"},
		{"config.json pytorch_model.bin", "", weights.Safetensors, "it has pytorch_model.bin, config.json: serve them with an image"},
		{quantised, "m-Q9.gguf", "", `no file or folder "m-Q9.gguf"; name one of m-Q4_K_M.gguf`},
		{"m-00001-of-00003.gguf m-00003-of-00003.gguf", "", "", "it lacks m-00002-of-00003.gguf"},
		{inFolders, "mmproj-F16.gguf", weights.GGUF, "is a projector"},
		{"a/config.json a/m.safetensors b/config.json b/m.safetensors", "", weights.Safetensors, "only in the folders a, b"},
		{many.String(), "", "", "the limit is 1000"},
	} {
		_, err := weights.Choose(listed(c.listing), c.asked, c.format)
		if refusal.Status(err) != http.StatusBadRequest || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q gave %v, and not %q", c.listing, err, c.want)
		}
	}
}

// FuzzChoose checks that a choice is made of listed files that stay in their folder, whatever the listing's order.
func FuzzChoose(f *testing.F) {
	for i, listing := range []string{quantised, inFolders, llama + clutter, sentences, pipeline, "../a.gguf m-00000-of-99999.gguf"} {
		f.Add(listing, "", uint8(i))
		f.Add(listing, strings.Fields(listing)[1], uint8(0))
	}
	f.Fuzz(func(t *testing.T, listing, asked string, formatIndex uint8) {
		files, format := listed(listing), []weights.Format{"", weights.GGUF, weights.Safetensors}[formatIndex%3]
		m, err := weights.Choose(files, asked, format)
		slices.Reverse(files)
		if again, againErr := weights.Choose(files, asked, format); !reflect.DeepEqual(m, again) || (err == nil) != (againErr == nil) {
			t.Fatalf("%+v, but in the other order %+v", m, again)
		}
		if err != nil {
			return
		}
		isUnlisted := func(file weights.File) bool { return !slices.Contains(files, file) }
		isMain := func(file weights.File) bool { return file.Path == m.Main }
		if m.Check() != nil || slices.ContainsFunc(m.Files, isUnlisted) || format != "" && m.Format != format ||
			m.Format == weights.GGUF && !slices.ContainsFunc(m.Files, isMain) {
			t.Fatalf("got %+v", m)
		}
	})
}

// A hub's listing is read in the provider, so its cost must stay in proportion to its length.
func TestChooseAllocatesInProportionToTheListing(t *testing.T) {
	// Under the race detector, regexp loses its pooled buffers and takes about 30 KiB for each file. Listing every part
	// that a name claims would take 200 KiB.
	const count, mostPerFile = 5000, 64 << 10
	for _, pattern := range []string{"m%d-00001-of-01000.gguf", "%d/m.onnx", "%d_Dense/config.json"} {
		files := listed("config.json model.safetensors")
		if strings.HasSuffix(pattern, ".onnx") {
			files = nil
		}
		for i := range count {
			files = append(files, weights.File{Path: fmt.Sprintf(pattern, i)})
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := weights.Choose(files, "", "")
		runtime.ReadMemStats(&after)
		if perFile := (after.TotalAlloc - before.TotalAlloc) / count; err == nil || perFile > mostPerFile {
			t.Errorf("%s took %d bytes for each file, and gave %v", pattern, perFile, err)
		}
	}
}
