package weights

import (
	"path"
	"regexp"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// pipelineIndex is at the top of a Diffusers pipeline, whose folders are the parts of one model.
const pipelineIndex = "model_index.json"

var (
	// moduleFolder matches the folders of sentence-transformers' modules, such as 1_Pooling, and that of further chat templates.
	moduleFolder = regexp.MustCompile(`^(\d+_\w+|additional_chat_templates)/`)
	// variant matches what marks a copy of the weights at another precision, as in model.fp16.safetensors.
	variant = regexp.MustCompile(`\.(fp16|fp32|bf16|non_ema)\b`)
	// forPeople matches documents, pictures and the leftovers of training.
	forPeople = regexp.MustCompile(`(?i)^(readme|licen[sc]e|notice|use_policy|events\.out\.|trainer_state|training_args|train_script|` +
		`optimizer\.|scheduler\.pt|rng_state|\w+_results\.)|\.(md|pdf|png|jpe?g|gif|webp|svg|mp4|ipynb)$`)
	// exportFolder matches the folders in which a repository keeps its model again, for other runtimes.
	exportFolder = regexp.MustCompile(`^(onnx|openvino|coreml|original|metal|runs|checkpoint-\d+)/`)
)

func isSafetensors(file File) bool { return hasExtension(file.Path, ".safetensors") }

func isPyTorch(file File) bool {
	return hasExtension(file.Path, ".bin") && strings.Contains(path.Base(file.Path), "pytorch_model")
}

// isModelConfig accepts Transformers' config.json, and the params.json of Mistral's own format.
func isModelConfig(file File) bool {
	name := path.Base(file.Path)
	return name == "config.json" || name == "params.json"
}

// isSupport tells whether a file is a configuration, a tokenizer's, a chat template or a model's own code.
func isSupport(file File) bool {
	name := path.Base(file.Path)
	if forPeople.MatchString(name) || strings.Contains(name, ".index.") {
		return false
	}
	return strings.HasPrefix(name, "tokenizer.model") ||
		hasExtension(name, ".json", ".txt", ".model", ".tiktoken", ".jinja", ".py", ".spm", ".vocab", ".bpe", ".codes")
}

// safetensorsFolders returns the folders that have both safetensors and a model's configuration.
func (l listing) safetensorsFolders() (folders []string) {
	hasWeights := map[string]bool{}
	for _, file := range l.where(isSafetensors) {
		hasWeights[folderOf(file.Path)] = true
	}
	for _, file := range l.where(isModelConfig) {
		if folder := folderOf(file.Path); hasWeights[folder] {
			folders = append(folders, folder)
			delete(hasWeights, folder)
		}
	}
	return folders
}

// preferring returns the files that are wanted, or all of them where none is.
func (l listing) preferring(wanted func(File) bool) listing {
	if kept := l.where(wanted); len(kept) > 0 {
		return kept
	}
	return l
}

// wholeName is the name that a file would have if it were not split.
func wholeName(name string) string { return shard.ReplaceAllString(name, "$1$4") }

// oneCopy picks, from the files of one folder, one copy of its safetensors or else of its PyTorch weights, with the index
// of its shards. asked, where it names a file of weights, decides which copy.
func (l listing) oneCopy(asked string) listing {
	isConsolidated := func(name string) bool { return strings.HasPrefix(path.Base(name), "consolidated") }
	chosen := l.where(func(file File) bool { return isSafetensors(file) || isPyTorch(file) }).
		preferring(isSafetensors).
		preferring(func(file File) bool { return isConsolidated(file.Path) == isConsolidated(asked) }).
		preferring(func(file File) bool { return variant.FindString(file.Path) == variant.FindString(asked) })

	// Where the weights are there both whole and in shards, vLLM follows the index, which names the shards.
	isSharded := map[string]bool{}
	for _, file := range chosen {
		if whole := wholeName(file.Path); whole != file.Path {
			isSharded[whole] = true
		}
	}
	chosen = chosen.where(func(file File) bool { return !isSharded[file.Path] })
	if len(chosen) == 0 {
		return nil
	}
	first := chosen[0].Path
	return append(chosen, l.where(func(file File) bool {
		return strings.Contains(file.Path, path.Ext(first)+".index.") && isConsolidated(file.Path) == isConsolidated(first) &&
			variant.FindString(file.Path) == variant.FindString(first)
	})...)
}

// byFolder groups files by the folder that they are directly in.
func (l listing) byFolder() map[string]listing {
	folders := map[string]listing{}
	for _, file := range l {
		folders[folderOf(file.Path)] = append(folders[folderOf(file.Path)], file)
	}
	return folders
}

func relativeTo(folder, name string) string { return strings.TrimPrefix(name, folder+"/") }

// safetensorsManifest takes the model in a folder. asked is the file by which it was named, or "".
func (l listing) safetensorsManifest(folder, asked string) Manifest {
	m := Manifest{Format: Safetensors, Main: folder}
	for subfolder, files := range l.below(folder).byFolder() {
		if subfolder == folder || moduleFolder.MatchString(relativeTo(folder, subfolder+"/")) {
			m.Files = append(m.Files, files.oneCopy(asked)...)
			m.Files = append(m.Files, files.where(isSupport)...)
		}
	}
	return m
}

// generalManifest takes all of a folder that some server could need. Of weights that are there for several frameworks, it
// takes safetensors, or else PyTorch's.
func (l listing) generalManifest(folder string) (Manifest, error) {
	m := Manifest{Main: folder}
	hasOwnWeights := len(l.in(folder).oneCopy("")) > 0
	for subfolder, files := range l.byFolder() {
		if hasOwnWeights && subfolder != folder && exportFolder.MatchString(relativeTo(folder, subfolder+"/")) {
			continue
		}
		weights := files.oneCopy("")
		if subfolder == folder && l.has(path.Join(folder, pipelineIndex)) {
			// Beside a pipeline's folders lie checkpoints that have all of it again in one file.
			m.Files = append(m.Files, files.where(isSupport)...)
			continue
		}
		m.Files = append(m.Files, weights...)
		m.Files = append(m.Files, files.where(func(file File) bool {
			isCopy := isSafetensors(file) || isPyTorch(file) || strings.Contains(file.Path, ".index.") ||
				hasExtension(file.Path, ".h5", ".msgpack", ".ot", ".tflite", ".ckpt", ".onnx", ".onnx_data")
			return !forPeople.MatchString(path.Base(file.Path)) && (len(weights) == 0 || !isCopy)
		})...)
	}
	if len(m.Files) == 0 {
		return Manifest{}, refusal.Invalid("it has no weights, only %s; check its name and its revision", some(l.paths()))
	}
	return m, nil
}
