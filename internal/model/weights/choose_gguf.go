package weights

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// maxOthers bounds Manifest.Others, which is stored with the function.
const maxOthers = 64

var (
	// quantisations is the order in which a GGUF file is chosen. Four bits a weight come first, as the usual balance of size
	// and quality. Then come the more exact ones from small to large, and last those that lose much.
	quantisations = []string{
		"Q4_K_M", "Q4_K_S", "Q4_K_L", "Q4_K_XL", "Q4_K", "Q4_0", "Q4_1", "IQ4_XS", "IQ4_NL", "MXFP4", "MXFP4_MOE", "Q4",
		"Q5_K_M", "Q5_K_S", "Q5_0", "Q5_1", "Q6_K", "Q8_0", "F16", "BF16", "F32", "Q3_K_L", "Q3_K_M", "Q3_K_S", "Q2_K",
	}
	// A projector is small and suffers from quantisation, so it is taken at 16 bits where it can be.
	projectorQuantisations = []string{"F16", "BF16", "F32", "Q8_0"}

	quantisation = regexp.MustCompile(`(?i)(?:^|[^a-z0-9])((?:[it]?q\d(?:_[a-z0-9]{1,3})*|mxfp4(?:_moe)?|(?:bf|fp|f)(?:16|32)))\b`)
	// shard matches the name of one part of a split file, with the number of parts.
	shard = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5})(\.\w+)$`)
	// Beside its models, a repository has projectors, importance matrices and heads for speculative decoding as GGUF files.
	notAModel = regexp.MustCompile(`(?i)mmproj|^mtp-|^imatrix|imatrix\.gguf$`)
	word      = regexp.MustCompile(`[a-z0-9]+`)
)

// IsSplit tells whether a file's name is that of one of several parts, such as model-00001-of-00003.gguf.
func IsSplit(name string) bool { return splitOf(name).count > 1 }

// split stands for the names of all parts of a file. It does not hold them, since one name may claim a thousand parts.
type split struct {
	// stem and extension surround each part's number. For a file that is not split, stem is the whole name.
	stem, extension string
	count           int
}

// splitOf returns the split file that name is a part of. Any other file is its own only part.
func splitOf(name string) split {
	if match := shard.FindStringSubmatch(name); match != nil {
		count, _ := strconv.Atoi(match[3]) // The pattern allows only digits.
		if match[2] != "00000" && match[2] <= match[3] && count <= MaxFiles {
			return split{stem: match[1], extension: match[4], count: count}
		}
	}
	return split{stem: name, count: 1}
}

// part names one of the parts, which are counted from 1.
func (s split) part(number int) string {
	if s.extension == "" {
		return s.stem
	}
	return fmt.Sprintf("%s-%05d-of-%05d%s", s.stem, number, s.count, s.extension)
}

// quantisationOf reads a quantisation's name from a file's path, in upper case. It returns "" where the path has none.
func quantisationOf(name string) string {
	matches := quantisation.FindAllStringSubmatch(name, -1)
	if len(matches) == 0 {
		return ""
	}
	return strings.Replace(strings.ToUpper(matches[len(matches)-1][1]), "FP16", "F16", 1)
}

func rank(order []string, name string) int {
	if i := slices.Index(order, quantisationOf(name)); i >= 0 {
		return i
	}
	return len(order)
}

// ggufModel is a model in one GGUF file, or in several parts.
type ggufModel struct {
	// first names the first of count parts. files has those of them that come before any that is missing.
	first string
	count int
	files listing
	// missing is a part that the listing lacks, or "".
	missing string
	rank    int
}

func (l listing) ggufModelOf(parts split) ggufModel {
	model := ggufModel{first: parts.part(1), count: parts.count}
	model.rank = rank(quantisations, model.first)
	for number := 1; number <= parts.count; number++ {
		file, found := l.find(parts.part(number))
		if !found {
			model.missing, model.rank = parts.part(number), len(quantisations)+1
			break
		}
		model.files = append(model.files, file)
	}
	return model
}

// ggufModels returns a listing's GGUF models, with the preferred one first.
func (l listing) ggufModels() (models []ggufModel) {
	seen := map[split]bool{}
	for _, file := range l {
		if !hasExtension(file.Path, ".gguf") || notAModel.MatchString(path.Base(file.Path)) {
			continue
		}
		if parts := splitOf(file.Path); !seen[parts] {
			seen[parts] = true
			models = append(models, l.ggufModelOf(parts))
		}
	}
	slices.SortStableFunc(models, func(a, b ggufModel) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(len(a.first), len(b.first)))
	})
	return models
}

func firstParts(models []ggufModel) (names []string) {
	for _, model := range models {
		names = append(names, model.first)
	}
	return names
}

// ggufManifest takes the first of the models, with its projector, and names the others.
func (l listing) ggufManifest(models []ggufModel) (Manifest, error) {
	chosen := models[0]
	if chosen.missing != "" {
		return Manifest{}, refusal.Invalid("it lacks %s, which is one of the model's %d parts; name another file or revision",
			chosen.missing, chosen.count)
	}
	m := Manifest{Format: GGUF, Main: chosen.first, Files: chosen.files, Others: firstParts(models[1:min(len(models), 1+maxOthers)])}
	if projector, found := l.find(l.projectorFor(m.Main)); found {
		m.Projector, m.Files = projector.Path, append(m.Files, projector)
	}
	return m, nil
}

func (l listing) chooseGGUFFile(file File, format Format) (Manifest, error) {
	switch {
	case !isProjector(file):
		return l.ggufManifest([]ggufModel{l.ggufModelOf(splitOf(file.Path))})
	case format == "":
		return Manifest{Files: []File{file}, Main: file.Path}, nil
	}
	return Manifest{}, refusal.Invalid("%s is a projector, which is fetched with its model; name the model's file, or none", file.Path)
}

// chooseQuantisation reads asked, which is neither a file nor a folder, as a quantisation such as Q8_0.
func (l listing) chooseQuantisation(asked string, format Format) (Manifest, error) {
	models := l.ggufModels()
	matching := slices.DeleteFunc(slices.Clone(models), func(model ggufModel) bool {
		return !strings.EqualFold(quantisationOf(model.first), asked)
	})
	if len(matching) > 0 && format != Safetensors {
		return l.ggufManifest(matching)
	}
	names := firstParts(models)
	if len(names) == 0 {
		names = l.paths()
	}
	return Manifest{}, refusal.Invalid("it has no file or folder %.200q; name one of %s, or leave the file out", asked, some(names))
}

func isProjector(file File) bool {
	return hasExtension(file.Path, ".gguf") && strings.Contains(strings.ToLower(path.Base(file.Path)), "mmproj")
}

// projectorFor returns the nearest projector in the model's folder or above it, or "". One whose name is that of another
// model is passed over, since a folder on a user's disk may hold many models.
func (l listing) projectorFor(model string) string {
	isKnown := map[string]bool{"mmproj": true, "model": true}
	for _, w := range word.FindAllString(strings.ToLower(model), -1) {
		isKnown[w] = true
	}
	projectors := l.where(func(file File) bool {
		if !isProjector(file) {
			return false
		}
		name := strings.ToLower(quantisation.ReplaceAllString(path.Base(file.Path), ""))
		return !slices.ContainsFunc(word.FindAllString(name, -1), func(w string) bool { return !isKnown[w] })
	}).byFolder()
	for folder := folderOf(model); ; folder = folderOf(folder) {
		if names := projectors[folder].paths(); len(names) > 0 {
			return slices.MinFunc(names, func(a, b string) int { return rank(projectorQuantisations, a) - rank(projectorQuantisations, b) })
		}
		if folder == "" {
			return ""
		}
	}
}
