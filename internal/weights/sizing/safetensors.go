package sizing

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"regexp"
)

const (
	// maxSafetensorsHeader is enough for about 100,000 tensors in one file. Published files have a few thousand at most.
	maxSafetensorsHeader = 16 << 20
	// maxSafetensorsEntry bounds one entry of the header, and so the memory that reading the header takes.
	maxSafetensorsEntry = 2 << 20
)

// tensorSizes adds up the bytes of a model's tensors, by what an engine does with them.
type tensorSizes map[tensorKind]float64

type tensorKind struct {
	// floatBytes is the width of a floating-point type that the engine converts to the model's type. It is 0 for
	// integers and for floats of 8 bits or less, which are loaded as they are.
	floatBytes float64
	// isSplit says that tensor parallelism cuts the tensor up. Every GPU has the whole of any other.
	isSplit bool
	// isLinear says that the tensor is a layer's matrix, which can be quantised as it is loaded.
	isLinear bool
}

var (
	floatBytes = map[string]float64{"F64": 8, "F32": 4, "F16": 2, "BF16": 2}
	// replicatedTensor matches encoders of images and sound, routers of experts, and the projections into latent attention.
	replicatedTensor = regexp.MustCompile(`vision|visual|audio|projector|\.gate\.|router|_a_proj`)
	embeddingTensor  = regexp.MustCompile(`embed|lm_head|wte|wpe`)
)

// parseSafetensors reads a file's header, and checks that the file has room for the tensors that it lists.
func parseSafetensors(file io.Reader, size int64) (tensorSizes, error) {
	var length uint64
	if err := binary.Read(file, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	if length > maxSafetensorsHeader {
		return nil, damaged("it claims a header of %d bytes, and at most %d MiB are read", length, maxSafetensorsHeader>>20)
	}
	dataSize := float64(size) - 8 - float64(length)
	if dataSize < 0 {
		return nil, errTruncated
	}

	entry := &io.LimitedReader{R: io.LimitReader(file, int64(length)), N: maxSafetensorsEntry}
	sizes, err := readEntries(entry, dataSize)
	if err != nil && entry.N == 0 {
		return nil, damaged("an entry of its header is over %d MiB", maxSafetensorsEntry>>20)
	}
	return sizes, err
}

// readEntries reads the header's JSON a tensor at a time, and renews the reader's limit for each.
func readEntries(entry *io.LimitedReader, dataSize float64) (tensorSizes, error) {
	decoder := json.NewDecoder(entry)
	if start, err := decoder.Token(); err != nil || start != json.Delim('{') {
		return nil, aboutJSON(err)
	}
	sizes := tensorSizes{}
	for decoder.More() {
		entry.N = maxSafetensorsEntry
		key, err := decoder.Token()
		if err != nil {
			return nil, aboutJSON(err)
		}
		name, _ := key.(string) // The decoder gives only texts as an object's keys.
		if name == "__metadata__" {
			err = decoder.Decode(&struct{}{})
		} else {
			err = sizes.addTensor(decoder, name, dataSize)
		}
		if err != nil {
			return nil, aboutJSON(err)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return nil, aboutJSON(err)
	}
	if sizes.total() > dataSize {
		return nil, damaged("its tensors overlap")
	}
	return sizes, nil
}

func (s tensorSizes) addTensor(decoder *json.Decoder, name string, dataSize float64) error {
	// The decoder drops what an array has no room for.
	var tensor struct {
		Type    string    `json:"dtype"`
		Shape   [2]uint64 `json:"shape"`
		Offsets [2]uint64 `json:"data_offsets"`
	}
	if err := decoder.Decode(&tensor); err != nil {
		return err
	}
	begin, end := float64(tensor.Offsets[0]), float64(tensor.Offsets[1])
	switch {
	case end < begin:
		return damaged("its tensor %.100q ends before it begins", name)
	case end > dataSize:
		return damaged("it ends %.0f bytes before its tensor %.100q does", end-dataSize, name)
	}
	const longestName = 256
	name = name[:min(len(name), longestName)]
	isSplit := tensor.Shape[1] > 0 && !replicatedTensor.MatchString(name)
	kind := tensorKind{floatBytes[tensor.Type], isSplit, isSplit && !embeddingTensor.MatchString(name)}
	s[kind] += end - begin
	return nil
}

func (s tensorSizes) total() (size float64) {
	for _, bytes := range s {
		size += bytes
	}
	return size
}

// aboutJSON turns a complaint about a file's JSON into a damagedError, and leaves any other error as it is. A nil error
// stands for valid JSON that is not an object.
func aboutJSON(err error) error {
	_, isSyntax := errors.AsType[*json.SyntaxError](err)
	_, isType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case err == nil:
		return damaged("its JSON is not an object")
	case isSyntax || isType:
		return damaged("its JSON is wrong: %.200s", err)
	default:
		return err
	}
}
