package prefix

import (
	"bytes"

	"github.com/cespare/xxhash/v2"
	"github.com/go-faster/jx"
)

// mediaSize is the size for which an image, a sound or a file counts. A model turns an image into some hundreds of
// tokens, however many bytes encode it.
const mediaSize = 2 << 10

var (
	roleSystem = xxhash.Sum64String("system")
	roleUser   = xxhash.Sum64String("user")

	// textTypes has the hashes of the types which say no more than that an object holds text. They are left out, so
	// that a text is the same as a string and as a part.
	textTypes = map[uint64]bool{
		xxhash.Sum64String("text"):        true,
		xxhash.Sum64String("input_text"):  true,
		xxhash.Sum64String("output_text"): true,
		xxhash.Sum64String("message"):     true,
	}
)

// messages reads a list of messages, of the responses API's items, or of tools.
func (r *reader) messages() error {
	return r.array(func() error {
		// The role comes first for the model, but may come last in the object.
		start := r.addMessageStart(0)
		role, err := r.part()
		r.setRole(start, role)
		return err
	})
}

// systemMessage reads the content of a system message that has a field of its own.
func (r *reader) systemMessage() error {
	r.addMessageStart(roleSystem)
	return r.content()
}

// responsesInput reads the input of the responses API, where a string is short for one message from the user.
func (r *reader) responsesInput() error {
	if r.json.Next() != jx.String {
		return r.messages()
	}
	r.addMessageStart(roleUser)
	return r.text()
}

// content reads a message's content, which is a string or a list of parts.
func (r *reader) content() error {
	switch r.json.Next() {
	case jx.String:
		return r.text()
	case jx.Array:
		return r.array(r.content)
	case jx.Object:
		_, err := r.part()
		return err
	}
	return r.opaqueValue()
}

// part reads a message or a part of one, and returns the hash of its role. The object's text goes into the transcript
// as it is. Its other fields, such as tool calls and images, follow as one hash.
func (r *reader) part() (role uint64, err error) {
	var others unorderedFields
	err = r.object(func(key []byte) error {
		// Clients differ in whether they write a field that has no value.
		if r.json.Next() == jx.Null {
			return r.json.Null()
		}
		switch string(key) {
		case "content", "output":
			return r.content()
		case "text":
			return r.partText()
		case "cache_control", "id", "status", "annotations", "logprobs", "signature":
			// These fields are for the server, and the model does not see them.
			return r.json.Skip()
		}
		hash, size, err := r.hashValue()
		switch string(key) {
		case "role":
			role = hash
		case "type":
			if !textTypes[hash] {
				others.add(key, hash, size)
			}
		case "image_url", "input_audio", "audio_url", "video_url", "image_embeds", "file", "file_data", "file_id",
			"file_url", "source":
			others.add(key, hash, mediaSize)
		default:
			// An empty string or list, such as a message's "tool_calls": [], is the same as none.
			if size > 0 {
				others.add(key, hash, size)
			}
		}
		return err
	})
	r.addOpaque(others.hash, others.size)
	return role, err
}

// billingHeader begins a text part that Claude Code puts first in its system message, and that differs in every call.
// vLLM removes that part so that the rest can be cached.
const billingHeader = "x-anthropic-billing-header"

// partText reads the text of a part, unless the model does not get that part.
func (r *reader) partText() error {
	return r.addText(func(buffer []byte) ([]byte, error) {
		extended, err := r.json.StrAppend(buffer)
		if err != nil || bytes.HasPrefix(extended[len(buffer):], []byte(billingHeader)) {
			return buffer, err
		}
		return extended, nil
	})
}

// completionPrompt reads the prompt of the completions API: a string, a list of token IDs, or a batch of either. The
// prompts of a batch follow each other like messages, because one replica has to prefill them all.
func (r *reader) completionPrompt() error {
	if r.json.Next() != jx.Array {
		return r.text()
	}
	start := len(r.records)
	return r.array(func() error {
		kind := r.json.Next()
		if kind == jx.Number {
			return r.token()
		}
		if len(r.records) > start {
			r.addMessageStart(0)
		}
		if kind == jx.Array {
			return r.array(r.token)
		}
		return r.text()
	})
}

func (r *reader) text() error { return r.addText(r.json.StrAppend) }

func (r *reader) token() error {
	id, err := r.json.UInt32()
	r.addToken(id)
	return err
}

// opaqueValue reads any value into the transcript as one hash.
func (r *reader) opaqueValue() error {
	hash, size, err := r.hashValue()
	r.addOpaque(hash, size)
	return err
}
