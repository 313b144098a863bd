package usage

import (
	"bytes"
	"encoding/json"
	"io"
	"iter"
)

// span is a range of bytes in a JSON text. The zero value stands for a value that is missing.
type span struct{ start, end int }

func (s span) isSet() bool { return s.end > 0 }

func (s span) of(text []byte) []byte { return text[s.start:s.end] }

// member is one key of a JSON object, with its value.
type member struct {
	key []byte
	span
	// after is where the member before this one ends, or the object's opening brace if this one is the first.
	after int
}

// membersOf yields the members of the object that begins at a position, up to any syntax error. Unlike a JSON library, it gives
// their positions, and passes over a long prompt at the speed of a search for its quotes.
func membersOf(text []byte, start int) iter.Seq[member] {
	return func(yield func(member) bool) {
		for after, separator := start, byte('{'); ; separator = ',' {
			at := skipSpace(text, after)
			if at == len(text) || text[at] != separator {
				return
			}
			key := valueAt(text, at+1)
			colon := skipSpace(text, key.end)
			if !key.isSet() || text[key.start] != '"' || colon == len(text) || text[colon] != ':' {
				return
			}
			value := valueAt(text, colon+1)
			if !value.isSet() || !yield(member{key: unquote(key.of(text)), span: value, after: after}) {
				return
			}
			after = value.end
		}
	}
}

func unquote(key []byte) []byte {
	const longestOfInterest = 256
	if len(key) > longestOfInterest || bytes.IndexByte(key, '\\') < 0 {
		return key[1 : len(key)-1]
	}
	var plain string
	_ = json.Unmarshal(key, &plain) // A key that cannot be read is none of ours.
	return []byte(plain)
}

func skipSpace(text []byte, at int) int {
	for at < len(text) && isSpace(text[at]) {
		at++
	}
	return at
}

// valueAt returns the next value from a position on. The value must be a part of an object or a list.
func valueAt(text []byte, at int) span {
	start, depth := skipSpace(text, at), 0
	for i := start; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			length, _ := closingQuote(text[i+1:], false)
			i += 1 + length
		case depth == 0 && (b == ',' || nesting[b] < 0 || isSpace(b)):
			if i == start {
				return span{}
			}
			return span{start, i}
		case nesting[b] == 0:
			continue
		default:
			depth += int(nesting[b])
		}
		if depth == 0 && i < len(text) {
			return span{start, i + 1}
		}
	}
	return span{}
}

// isEmpty reports whether a value is missing or null, or is a string, list or object with nothing in it.
func isEmpty(value []byte) bool {
	if len(value) > 1 && (value[0] == '[' || value[0] == '{') {
		return len(bytes.Trim(value[1:len(value)-1], jsonSpace)) == 0
	}
	return len(value) == 0 || string(value) == `null` || string(value) == `""`
}

// splice puts a text in the place of a range of bytes.
type splice struct {
	span
	text string
}

func insertAt(position int, text string) splice { return splice{span{position, position}, text} }

// removal returns the splice that takes a member out of an object which has others, along with one comma.
func (m member) removal(text []byte) splice {
	if opening := skipSpace(text, m.after); text[opening] == '{' {
		return splice{span: span{opening + 1, skipSpace(text, m.end) + 1}}
	}
	return splice{span: span{m.after, m.end}}
}

// splicedReader applies splices, which are in order, to what it reads. So a body is changed without a copy.
type splicedReader struct {
	source  io.Reader
	splices []splice
	// position is how much of the source has been read, and pending is the part of a splice's text that is still to be given.
	position int
	pending  string
}

// Read fills p if it can, so that the splices do not cut a body into several packets. The source never has to wait.
func (r *splicedReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.readPart(p[n:])
		n += more
	}
	return n, err
}

func (r *splicedReader) readPart(p []byte) (int, error) {
	if r.pending != "" {
		n := copy(p, r.pending)
		r.pending = r.pending[n:]
		return n, nil
	}
	if len(r.splices) == 0 {
		return r.source.Read(p)
	}
	next := r.splices[0]
	if r.position == next.end {
		r.pending, r.splices = next.text, r.splices[1:]
		return 0, nil
	}
	replaced, stop := r.position >= next.start, next.start
	if replaced {
		stop = next.end
	}
	n, err := r.source.Read(p[:min(len(p), stop-r.position)])
	r.position += n
	if replaced {
		return 0, err
	}
	return n, err
}
