package openai

import (
	"bytes"
	"errors"

	"github.com/go-faster/jx"
)

// idWithin is how far into a whole reply, or into one line of a stream, a response's ID is looked for.
const idWithin = 64 << 10

// maxLinesBeforeID is how many lines of a stream, other than comments and blank ones, may come before the ID.
const maxLinesBeforeID = 32

// idFinder finds a response's own ID in a reply that comes in chunks. It goes by the reply's structure, since the caller can
// make any text appear in a response's other fields.
type idFinder struct {
	// pending is the start of a whole reply, or of a stream's current line.
	pending  []byte
	isStream bool
	lines    int
}

// next takes the reply's next chunk. It returns the ID as soon as that is complete, and whether further chunks could have it.
func (f *idFinder) next(chunk []byte) (id string, more bool) {
	if len(f.pending) == 0 && !f.isStream {
		chunk = bytes.TrimLeft(chunk, " \t\r\n")
		f.isStream = len(chunk) > 0 && chunk[0] != '{'
	}
	if !f.isStream {
		f.add(chunk)
		id = stringAt(f.pending, "id")
		return id, id == "" && len(f.pending) < idWithin
	}
	for line := range bytes.Lines(chunk) {
		f.add(line)
		if data, isData := bytes.CutPrefix(f.pending, []byte("data:")); isData {
			if id = stringAt(data, "response", "id"); id != "" {
				return id, false
			}
		}
		if line[len(line)-1] == '\n' {
			if text := bytes.TrimSpace(f.pending); len(text) > 0 && text[0] != ':' {
				f.lines++
			}
			f.pending = f.pending[:0]
		}
		if f.lines > maxLinesBeforeID {
			return "", false
		}
	}
	return "", true
}

func (f *idFinder) add(data []byte) {
	f.pending = append(f.pending, data[:min(len(data), idWithin-len(f.pending))]...)
}

var errFound = errors.New("the field has been found")

// stringAt returns the string at a path of keys in the start of a JSON object, or "" if that is not there in full.
func stringAt(data []byte, path ...string) (value string) {
	var find func(decoder *jx.Decoder, path []string) error
	find = func(decoder *jx.Decoder, path []string) error {
		return decoder.ObjBytes(func(decoder *jx.Decoder, key []byte) error {
			if string(key) != path[0] {
				return decoder.Skip()
			}
			if len(path) > 1 {
				return find(decoder, path[1:])
			}
			if text, err := decoder.Str(); err == nil {
				value = text
			}
			return errFound
		})
	}
	_ = find(jx.DecodeBytes(data), path) // The data is usually cut short, and only the value matters.
	return value
}
