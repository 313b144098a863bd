package openai

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Key is the API key that clients must send to /v1. The zero value admits every client.
type Key struct {
	// digest is the key's SHA-256 hash. The key itself is not kept, so nothing can print it, and the time that a
	// comparison takes does not reveal its length.
	digest []byte
}

// ReadKey reads a file that contains only the key. Its error never quotes the file's contents.
func ReadKey(path string) (Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Key{}, fmt.Errorf("%w; name a file that holds the key", err)
	}
	words := strings.Fields(string(data))
	if len(words) != 1 {
		return Key{}, fmt.Errorf("%s holds %d words; put the key in it, and nothing else", path, len(words))
	}
	return Key{digest: digestOf(words[0])}, nil
}

func digestOf(key string) []byte {
	digest := sha256.Sum256([]byte(key))
	return digest[:]
}

func (k Key) isSet() bool { return k.digest != nil }

// check refuses a request that does not have the key as its bearer token.
func (k Key) check(header http.Header) error {
	if !k.isSet() {
		return nil
	}
	scheme, sent, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return refusal.New(http.StatusUnauthorized, `the API key is missing; send it in the header "Authorization: Bearer KEY"`)
	}
	if subtle.ConstantTimeCompare(digestOf(strings.TrimSpace(sent)), k.digest) != 1 {
		return refusal.New(http.StatusUnauthorized, "the API key is wrong; send the one in the provider's --openai-key-file")
	}
	return nil
}
