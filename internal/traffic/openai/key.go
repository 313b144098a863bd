package openai

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/credentials"
)

// Key is the API key that clients must send to /v1. The zero value admits every client.
type Key struct {
	// digest is the key's SHA-256 hash. The key itself is not kept, so nothing can print it, and the time that a
	// comparison takes does not reveal its length.
	digest *credentials.Live[[sha256.Size]byte]
}

// ReadKey reads a file that contains only the key. Its error never quotes the file's contents.
func ReadKey(path string) (Key, error) {
	digest, err := credentials.Load("the API key", func() ([sha256.Size]byte, error) { return readDigest(path) })
	return Key{digest: digest}, err
}

// Follow keeps the key up to date with its file, until the context ends. It may hang in a read of that file.
func (k Key) Follow(ctx context.Context, log *slog.Logger) {
	if k.isSet() {
		k.digest.Follow(ctx, log)
	}
}

func readDigest(path string) (digest [sha256.Size]byte, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return digest, fmt.Errorf("%w; name a file that holds the key", err)
	}
	words := strings.Fields(string(data))
	if len(words) != 1 {
		return digest, fmt.Errorf("%s holds %d words; put the key in it, and nothing else", path, len(words))
	}
	return sha256.Sum256([]byte(words[0])), nil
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
	right, _ := k.digest.Get()
	digest := sha256.Sum256([]byte(strings.TrimSpace(sent)))
	if subtle.ConstantTimeCompare(digest[:], right[:]) != 1 {
		return refusal.New(http.StatusUnauthorized, "the API key is wrong; send the one in the provider's --openai-key-file")
	}
	return nil
}
