package prefix

import "encoding/binary"

// transcript is what the model sees of a body, as a list of records in one buffer. A slice of structs would take many
// times the body's size for a body of tiny messages or of token IDs.
type transcript struct {
	records []byte
	// limit is the length past which the transcript is full.
	limit int
}

// The first byte of a record gives its kind. Numbers are little-endian.
const (
	// recordText is followed by a length of 4 bytes, and by that many bytes of text.
	recordText byte = iota
	// recordMessageStart is followed by 4 bytes of the hash of the message's role.
	recordMessageStart
	// recordOpaque stands for a value that is not text. It is followed by a hash of 8 bytes, and a size as a varint.
	recordOpaque
	// recordToken is followed by a token ID as a varint.
	recordToken
)

// resetFor empties the transcript, and makes room for a body of this many bytes. A record is shorter than the JSON
// that it comes from, except for scraps such as {"a":1}. Only a body that is full of those can fill the transcript.
func (t *transcript) resetFor(bodySize int) {
	const slack = 256
	t.limit = bodySize + slack
	if cap(t.records) < t.limit+slack {
		t.records = make([]byte, 0, t.limit+slack)
	}
}

func (t *transcript) isFull() bool { return len(t.records) > t.limit }

// scratch returns an empty slice of the unused memory, which is valid until the next record is added.
func (t *transcript) scratch() []byte { return t.records[len(t.records):] }

// addText adds the text that appendText appends to a buffer. An empty text adds no record.
func (t *transcript) addText(appendText func([]byte) ([]byte, error)) error {
	start := len(t.records)
	header := append(t.records, recordText, 0, 0, 0, 0)
	records, err := appendText(header)
	if length := len(records) - len(header); length > 0 {
		binary.LittleEndian.PutUint32(records[start+1:], uint32(length))
		t.records = records
	}
	return err
}

// addMessageStart begins a message, and returns the record's position for setRole.
func (t *transcript) addMessageStart(role uint64) (position int) {
	position = len(t.records)
	t.records = binary.LittleEndian.AppendUint32(append(t.records, recordMessageStart), uint32(role))
	return position
}

func (t *transcript) setRole(position int, role uint64) {
	binary.LittleEndian.PutUint32(t.records[position+1:], uint32(role))
}

// addOpaque adds a value that is known only by its hash. A value of no size adds no record.
func (t *transcript) addOpaque(hash uint64, size int) {
	if size > 0 {
		t.records = binary.LittleEndian.AppendUint64(append(t.records, recordOpaque), hash)
		t.records = binary.AppendUvarint(t.records, uint64(size))
	}
}

func (t *transcript) addToken(id uint32) {
	t.records = binary.AppendUvarint(append(t.records, recordToken), uint64(id))
}

const (
	// roleSize is about what a chat template writes around each message.
	roleSize = 16
	// tokenSize is about how many bytes of text a token stands for.
	tokenSize = 4
)

// replay adds whole records to a chain.
func replay(records []byte, blocks *chain) {
	for len(records) > 0 {
		// length is the record's length in bytes, with its kind.
		var length int
		switch records[0] {
		case recordText:
			length = 5 + int(binary.LittleEndian.Uint32(records[1:]))
			blocks.addText(records[5:length])
		case recordMessageStart:
			length = 5
			blocks.endMessage()
			blocks.addWhole(records[:length], roleSize)
		case recordOpaque:
			size, width := binary.Uvarint(records[9:])
			length = 9 + width
			blocks.addWhole(records[:length], int(size))
		case recordToken:
			_, width := binary.Uvarint(records[1:])
			length = 1 + width
			blocks.addWhole(records[:length], tokenSize)
		}
		records = records[length:]
	}
}
