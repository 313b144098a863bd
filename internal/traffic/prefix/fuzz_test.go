package prefix

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

// FuzzRead checks that a prompt's blocks are few and in order, that the body is left alone, and that white space makes no
// difference.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		`{"model":"m","tools":[{"a":{"b":[1,true,null]}}],"messages":[{"role":"user","content":[{"type":"text","text":"h\u00e9"},{"image_url":"x"}]}]}`,
		`{"prompt":[[1,2],"text",3],"cache_salt":"s"}`, `{"instructions":"be brief","previous_response_id":"resp_1","input":"hi"}`,
		`{"system":[{"text":"x-anthropic-billing-header: 1"}],"messages":[{"content":7,"role":"user"}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sent := bytes.Clone(body)
		var indented bytes.Buffer
		isJSON := json.Indent(&indented, body, "", "") == nil
		for path := range fieldsByPath {
			prompt := Read(path, body)
			if len(prompt) > 600 || !bytes.Equal(body, sent) {
				t.Fatalf("%s: it has %d blocks, and the body is now %q", path, len(prompt), body)
			}
			for i, block := range prompt {
				if block.End <= prompt[:i].Size() {
					t.Fatalf("%s: the blocks are %v", path, prompt)
				}
			}
			// A body of scraps may fill its transcript, which the longer body does not.
			if prompt != nil && isJSON && indented.Len() >= len(body) && !slices.Equal(prompt, Read(path, indented.Bytes())) {
				t.Errorf("%s: %s gives another prompt", path, &indented)
			}
		}
	})
}
