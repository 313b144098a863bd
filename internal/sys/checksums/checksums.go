// Package checksums knows the HTTP headers that have a checksum of a message's body.
package checksums

import "net/http"

// Drop removes those headers from a message whose body is changed, since they would no longer match.
func Drop(header http.Header) {
	for _, name := range []string{"Content-Md5", "Content-Digest", "Repr-Digest", "Digest"} {
		delete(header, name)
	}
}
