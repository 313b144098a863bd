package prefix

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/go-faster/jx"
)

// hashValue reads any JSON value. It returns a hash that does not depend on whitespace, escapes or the order of keys,
// and about how many bytes the value takes when it is written out for the model.
func (r *reader) hashValue() (hash uint64, size int, err error) {
	switch r.json.Next() {
	case jx.String:
		text, err := r.json.StrAppend(r.scratch())
		return xxhash.Sum64(text), len(text), err
	case jx.Array:
		err = r.array(func() error {
			elementHash, elementSize, err := r.hashValue()
			hash = hashPair(hash, elementHash)
			size += elementSize + len(`,`)
			return err
		})
		return hash, size, err
	case jx.Object:
		var fields unorderedFields
		err = r.object(func(key []byte) error {
			valueHash, valueSize, err := r.hashValue()
			fields.add(key, valueHash, valueSize)
			return err
		})
		return fields.hash, fields.size, err
	}
	literal, err := r.json.Raw()
	// The complement tells the number 1 from the string "1".
	return ^xxhash.Sum64(literal), len(literal), err
}

// unorderedFields hashes the fields of an object. It adds their hashes up, so their order does not matter.
type unorderedFields struct {
	hash uint64
	size int
}

func (f *unorderedFields) add(key []byte, valueHash uint64, valueSize int) {
	f.hash += hashPair(xxhash.Sum64(key), valueHash)
	f.size += len(key) + len(`"":,`) + valueSize
}

func hashPair(first, second uint64) uint64 {
	var pair [16]byte
	binary.LittleEndian.PutUint64(pair[:], first)
	binary.LittleEndian.PutUint64(pair[8:], second)
	return xxhash.Sum64(pair[:])
}
