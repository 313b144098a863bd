package prefix

import (
	"errors"
	"io"
	"sync"

	"github.com/go-faster/jx"
)

// section is a part of a prompt that has a field of its own in the body. The constants are in the order in which the
// model sees the parts.
type section int

const (
	sectionTools section = iota
	sectionSystem
	sectionHistory
	sectionInput
	sectionCount
)

// field says where in the prompt a top-level field of the body belongs, and how its value is read.
type field struct {
	section section
	read    func(*reader) error
}

// fieldsByPath has the fields that make up the prompt, for each API whose calls have one.
var fieldsByPath = map[string]map[string]field{
	"/v1/chat/completions": {
		"tools":    {sectionTools, (*reader).messages},
		"messages": {sectionInput, (*reader).messages},
	},
	"/v1/completions": {
		"prompt": {sectionInput, (*reader).completionPrompt},
	},
	"/v1/responses": {
		"tools":                {sectionTools, (*reader).messages},
		"instructions":         {sectionSystem, (*reader).systemMessage},
		"previous_response_id": {sectionHistory, (*reader).opaqueValue},
		"input":                {sectionInput, (*reader).responsesInput},
	},
	"/v1/messages": {
		"tools":    {sectionTools, (*reader).messages},
		"system":   {sectionSystem, (*reader).systemMessage},
		"messages": {sectionInput, (*reader).messages},
	},
}

var errNotPrompt = errors.New("the body is not a prompt")

// reader turns one body into a transcript. Decoding JSON strings takes most of the time, so the body is decoded only
// once, in whatever order its fields come. The transcript's sections are then hashed in the model's order.
type reader struct {
	json jx.Decoder
	transcript
	// depth is how many arrays and objects enclose the value that is being read.
	depth int
	// sections has the transcript's range for each part of the prompt.
	sections [sectionCount]struct{ start, end int }
	// model and salt are the hashes of the fields that keep the caches of otherwise equal prompts apart.
	model, salt uint64
}

// maxPooledBytes is the largest transcript whose memory is kept for another call.
const maxPooledBytes = 1 << 20

var transcripts = sync.Pool{New: func() any { return new(transcript) }}

// Read returns the prompt in the body of a POST to path. It returns nil if the path's API takes no prompt, or if the
// body cannot be read as one. Bodies that the model sees as the same text give the same prompt, however their JSON is
// written. While it runs, Read takes about as much memory again as the body has.
func Read(path string, body []byte) Prompt {
	fields := fieldsByPath[path]
	if fields == nil {
		return nil
	}
	pooled := transcripts.Get().(*transcript)
	pooled.resetFor(len(body))
	if cap(pooled.records) <= maxPooledBytes {
		defer transcripts.Put(pooled)
	}
	r := &reader{transcript: *pooled}
	r.json.ResetBytes(body)
	// The replica tells the caller what is wrong with a body, so the error is of no use here.
	if err := r.body(fields); err != nil {
		return nil
	}
	blocks := newChain(r.model, r.salt)
	for _, s := range r.sections {
		replay(r.records[s.start:s.end], blocks)
	}
	return blocks.finish()
}

// body reads the top-level object. If a field is repeated, the last one counts, as it does in the model servers.
func (r *reader) body(fields map[string]field) error {
	err := r.object(func(key []byte) (err error) {
		f, inPrompt := fields[string(key)]
		switch {
		case r.json.Next() == jx.Null:
			err = r.json.Null()
		case inPrompt:
			r.sections[f.section].start = len(r.records)
			err = f.read(r)
			r.sections[f.section].end = len(r.records)
		case string(key) == "model":
			r.model, _, err = r.hashValue()
		case string(key) == "cache_salt":
			r.salt, _, err = r.hashValue()
		default:
			err = r.json.Skip()
		}
		return err
	})
	if err != nil {
		return err
	}
	if input := r.sections[sectionInput]; input.start == input.end || !AtEnd(&r.json) {
		return errNotPrompt
	}
	return nil
}

// AtEnd reports whether a decoder has only white space left. Skip alone would not tell, as it also gives io.EOF for a value that is
// cut short.
func AtEnd(decoder *jx.Decoder) bool {
	return decoder.Next() == jx.Invalid && errors.Is(decoder.Skip(), io.EOF)
}

// maxDepth is the deepest nesting within a prompt. It leaves room for the JSON schema of any real tool.
const maxDepth = 100

// object calls member with each key of the next value, which must be an object. member must read the key's value.
func (r *reader) object(member func(key []byte) error) error {
	return r.nested(func() error {
		return r.json.ObjBytes(func(_ *jx.Decoder, key []byte) error { return member(key) })
	})
}

// array calls element to read each element of the next value, which must be an array.
func (r *reader) array(element func() error) error {
	return r.nested(func() error {
		return r.json.Arr(func(*jx.Decoder) error {
			if r.isFull() {
				return errNotPrompt
			}
			return element()
		})
	})
}

func (r *reader) nested(read func() error) error {
	if r.depth == maxDepth {
		return errNotPrompt
	}
	r.depth++
	err := read()
	r.depth--
	return err
}
