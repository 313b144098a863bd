package access

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/sys/credentials"
)

// FileKey is the API key in --openai-key-file, which allows every model and has no limits. The zero value has no key.
type FileKey struct {
	// hash stands for the key, which is not kept, so that nothing can print it.
	hash *credentials.Live[apikey.Hash]
}

// keyOfFile is what a call that has the file's key is known by.
var keyOfFile = &apikey.Key{Spec: apikey.Spec{Name: apikey.FileKeyName}}

// ReadFileKey reads a file that contains only the key. Its error never quotes the file's contents.
func ReadFileKey(path string) (FileKey, error) {
	hash, err := credentials.Load("the API key", func() (apikey.Hash, error) { return readHash(path) })
	return FileKey{hash: hash}, err
}

// Follow keeps the key up to date with its file, until the context ends. It may hang in a read of that file.
func (k FileKey) Follow(ctx context.Context, log *slog.Logger) {
	if k.isSet() {
		k.hash.Follow(ctx, log)
	}
}

func readHash(path string) (hash apikey.Hash, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return hash, fmt.Errorf("%w; name a file that holds the key", err)
	}
	words := strings.Fields(string(data))
	if len(words) != 1 {
		return hash, fmt.Errorf("%s holds %d words; put the key in it, and nothing else", path, len(words))
	}
	return apikey.HashOf(words[0]), nil
}

func (k FileKey) isSet() bool { return k.hash != nil }

func (k FileKey) has(hash apikey.Hash) bool {
	if !k.isSet() {
		return false
	}
	right, _ := k.hash.Get()
	return hash == right
}
