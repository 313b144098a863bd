package sizing

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"
)

// These limits are several times what any published model has. They bound the time and the memory that a header can take.
const (
	maxGGUFHeader  = 128 << 20
	maxGGUFKeys    = 4096
	maxGGUFTensors = 32768
	// maxGGUFName is the longest name of a key or a tensor. A text value that is longer is skipped.
	maxGGUFName = 256
	// maxGGUFLists is the most lists of numbers that are kept. Each has at most one number for each layer.
	maxGGUFLists = 128
)

// ggufHeader is what a GGUF file says before its tensors' data.
type ggufHeader struct {
	texts map[string]string
	// numbers has a number or a boolean as a list of one, and the lists that are short enough to be about layers.
	numbers map[string][]float64
	// lengths has the length of every list.
	lengths map[string]float64
	tensors []ggufTensor
}

type ggufTensor struct {
	name string
	// rows is the second dimension.
	rows float64
	// offset is from the start of the data. size is 0 for a type that is not known, until placeTensors has run.
	offset, size float64
}

// GGUF's types of values.
const (
	ggufFloat32 = 6
	ggufText    = 8
	ggufList    = 9
	ggufFloat64 = 12
)

// ggufWidths has the bytes of each type of number, by the type's code.
var ggufWidths = map[uint64]uint64{0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, ggufFloat32: 4, 7: 1, 10: 8, 11: 8, ggufFloat64: 8}

// tensorBytes has the bytes for each weight of ggml's types, by the type's code: a block's size over its weights.
var tensorBytes = map[uint64]float64{
	0: 4, 1: 2, 30: 2, // F32, F16, BF16
	2: 18. / 32, 3: 20. / 32, 6: 22. / 32, 7: 24. / 32, 8: 34. / 32, // Q4_0 to Q8_0
	10: 84. / 256, 11: 110. / 256, 12: 144. / 256, 13: 176. / 256, 14: 210. / 256, // Q2_K to Q6_K
	16: 66. / 256, 17: 74. / 256, 18: 98. / 256, 19: 50. / 256, 20: 18. / 32, // IQ2_XXS to IQ4_NL
	21: 110. / 256, 22: 82. / 256, 23: 136. / 256, 29: 56. / 256, 39: 17. / 32, // IQ3_S to IQ1_M, MXFP4
}

// ggufReader reads a header's fields. After its first error it reads only zeros.
type ggufReader struct {
	in *bufio.Reader
	// offset is how much has been read, of a file with that size.
	offset, size uint64
	lists        int
	err          error
}

// parseGGUF reads a GGUF file's header, and checks that the file has room for the tensors that it lists.
func parseGGUF(file io.Reader, size int64) (*ggufHeader, error) {
	r := &ggufReader{in: bufio.NewReaderSize(file, 64<<10), size: uint64(max(size, 0))}
	if magic := r.take(4); r.err == nil && string(magic) != "GGUF" {
		return nil, damaged("it begins with %q", magic)
	}
	if version := r.uint(4); r.err == nil && version != 2 && version != 3 {
		return nil, damaged("its version is %d, and llama.cpp reads 2 and 3, in little-endian order", version)
	}
	tensors := r.count("tensors", r.uint(8), maxGGUFTensors)
	keys := r.count("keys", r.uint(8), maxGGUFKeys)

	h := &ggufHeader{texts: map[string]string{}, numbers: map[string][]float64{}, lengths: map[string]float64{}}
	for ; keys > 0 && r.err == nil; keys-- {
		r.readKey(h)
	}
	for ; tensors > 0 && r.err == nil; tensors-- {
		h.tensors = append(h.tensors, r.readTensor())
	}
	if r.err != nil {
		return nil, r.err
	}
	dataStart := roundUp(float64(r.offset), cmp.Or(h.number("general.alignment"), 32))
	return h, placeTensors(h.tensors, float64(size)-dataStart)
}

// placeTensors checks that each tensor ends before the next begins, and the last within the data. A tensor of a type
// that is newer than this code is taken to fill its place.
func placeTensors(tensors []ggufTensor, dataSize float64) error {
	slices.SortStableFunc(tensors, func(a, b ggufTensor) int { return cmp.Compare(a.offset, b.offset) })
	end := dataSize
	for i, tensor := range slices.Backward(tensors) {
		switch {
		case tensor.offset+tensor.size > dataSize:
			return damaged("it ends %.0f bytes before its tensor %q does", tensor.offset+tensor.size-dataSize, tensor.name)
		case tensor.offset+tensor.size > end:
			return damaged("its tensor %q overlaps the next", tensor.name)
		case tensor.size == 0:
			tensors[i].size = end - tensor.offset
		}
		end = tensor.offset
	}
	return nil
}

func (r *ggufReader) readKey(h *ggufHeader) {
	key := r.name()
	switch kind := r.uint(4); kind {
	case ggufText:
		if length := r.uint(8); length <= maxGGUFName {
			h.texts[key] = string(r.take(length))
		} else {
			r.skip(length)
		}
	case ggufList:
		r.readList(h, key)
	default:
		h.numbers[key] = []float64{r.number(kind)}
	}
}

func (r *ggufReader) readList(h *ggufHeader, key string) {
	kind := r.uint(4)
	length := r.count("items in a list", r.uint(8), maxGGUFHeader)
	h.lengths[key] = float64(length)
	switch {
	case kind == ggufText:
		for ; length > 0 && r.err == nil; length-- {
			r.skip(r.uint(8))
		}
	case length > maxLayers || r.lists >= maxGGUFLists || strings.HasPrefix(key, "tokenizer."):
		r.skip(length * r.width(kind))
	default:
		r.lists++
		for ; length > 0 && r.err == nil && len(h.numbers[key]) < maxLayers; length-- {
			h.numbers[key] = append(h.numbers[key], r.number(kind))
		}
		r.skip(length * r.width(kind))
	}
}

func (r *ggufReader) readTensor() ggufTensor {
	tensor := ggufTensor{name: r.name(), rows: 1}
	weights := 1.0
	for i := range r.count("dimensions of a tensor", r.uint(4), 4) {
		dimension := float64(r.uint(8))
		weights *= dimension
		if i == 1 {
			tensor.rows = dimension
		}
	}
	tensor.size = weights * tensorBytes[r.uint(4)]
	tensor.offset = float64(r.uint(8))
	return tensor
}

func (r *ggufReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// count returns a count that is within its limit, and 0 for any other.
func (r *ggufReader) count(what string, count, limit uint64) uint64 {
	if count > limit {
		r.fail(damaged("it claims %d %s, and at most %d are read", count, what, limit))
		return 0
	}
	return count
}

// advance tells whether that many more bytes may be read, and counts them.
func (r *ggufReader) advance(length uint64) bool {
	switch {
	case r.err != nil:
	case length > r.size-r.offset:
		r.err = errTruncated
	case length > maxGGUFHeader-r.offset:
		r.err = damaged("its header is over %d MiB", maxGGUFHeader>>20)
	default:
		r.offset += length
	}
	return r.err == nil
}

func (r *ggufReader) skip(length uint64) {
	if r.advance(length) {
		_, r.err = r.in.Discard(int(length))
	}
}

// take returns the next few bytes, which are valid until the next read. It returns nil after an error.
func (r *ggufReader) take(length uint64) (bytes []byte) {
	if r.advance(length) {
		bytes, r.err = r.in.Peek(int(length))
	}
	if r.err != nil {
		return nil
	}
	_, r.err = r.in.Discard(len(bytes))
	return bytes
}

func (r *ggufReader) name() string {
	return string(r.take(r.count("bytes in a name", r.uint(8), maxGGUFName)))
}

func (r *ggufReader) uint(width uint64) uint64 {
	var bytes [8]byte
	copy(bytes[:], r.take(width))
	return binary.LittleEndian.Uint64(bytes[:])
}

func (r *ggufReader) width(kind uint64) uint64 {
	width, known := ggufWidths[kind]
	if !known {
		r.fail(damaged("it has a value of the unknown type %d", kind))
	}
	return width
}

// number reads a number or a boolean. Only counts matter here, so a fraction or a negative number is read as 0.
func (r *ggufReader) number(kind uint64) float64 {
	width := r.width(kind)
	bits := r.uint(width)
	isSigned := kind == 1 || kind == 3 || kind == 5 || kind == 11
	if kind == ggufFloat32 || kind == ggufFloat64 || isSigned && bits>>(8*width-1) == 1 {
		return 0
	}
	return float64(min(bits, math.MaxUint32))
}

// number gives a key's value, or the largest in its list. It gives 0 for a key that is missing.
func (h *ggufHeader) number(key string) float64 {
	if len(h.numbers[key]) == 0 {
		return 0
	}
	return slices.Max(h.numbers[key])
}

// ofLayer gives a key's value for one layer, where the key has either one value or a list with one for each layer.
func (h *ggufHeader) ofLayer(key string, layer int) (value float64, found bool) {
	values := h.numbers[key]
	if _, isList := h.lengths[key]; isList && layer < len(values) {
		return values[layer], true
	}
	return h.number(key), len(values) > 0
}
