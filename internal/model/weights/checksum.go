package weights

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"hash"
	"strings"
)

// The prefixes of File.Checksum.
const (
	SHA256Prefix = "sha256:"
	GitPrefix    = "git:"
)

// MaxFileSize is a bound on a listed file's size, far above any real one, that keeps sums of sizes from overflowing.
const MaxFileSize = 1 << 50

// NewHash returns a hash to write the file's content to, for ChecksumOf. It returns nil for a file with no checksum.
func (f File) NewHash() hash.Hash {
	switch {
	case f.Checksum == "":
		return nil
	case strings.HasPrefix(f.Checksum, GitPrefix):
		digest := sha1.New()
		fmt.Fprintf(digest, "blob %d\x00", f.Size)
		return digest
	}
	return sha256.New()
}

// ChecksumOf returns what a hash from NewHash has summed, in the form of File.Checksum.
func ChecksumOf(digest hash.Hash) string {
	if digest.Size() == sha1.Size {
		return fmt.Sprintf("%s%x", GitPrefix, digest.Sum(nil))
	}
	return fmt.Sprintf("%s%x", SHA256Prefix, digest.Sum(nil))
}
