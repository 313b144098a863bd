package hub

import (
	"bytes"
	"encoding/json"
)

// sibling is a file as a revision's description lists it. Hugging Face's own clients fetch by that list, so some mirrors
// serve the list and no tree.
type sibling struct {
	Path string `json:"rfilename"`
	// Size is missing unless the hub honours ?blobs=true.
	Size   *int64 `json:"size"`
	BlobID string `json:"blobId"`
	LFS    *struct {
		SHA256 string `json:"sha256"`
	} `json:"lfs"`
}

// readSiblings adds a JSON list of siblings to a listing. It reports false if the list is empty, or a sibling has no size.
func readSiblings(list json.RawMessage, into *listing) (usable bool, err error) {
	decoder := json.NewDecoder(bytes.NewReader(list))
	if start, _ := decoder.Token(); start != json.Delim('[') { // What cannot be read is no list either.
		return false, nil
	}
	for decoder.More() {
		var s sibling
		if readable := decoder.Decode(&s) == nil; !readable || s.Size == nil {
			return false, nil
		}
		entry := treeEntry{Type: "file", Path: s.Path, Size: *s.Size, OID: s.BlobID}
		if s.LFS != nil {
			entry.LFS = &lfsEntry{OID: s.LFS.SHA256}
		}
		if err := into.add(entry); err != nil {
			return false, err
		}
	}
	return len(into.files) > 0, nil
}
