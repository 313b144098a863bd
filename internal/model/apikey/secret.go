package apikey

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
)

// secretPrefix begins every secret. By it the provider knows its own keys from a function's credentials, even after they have
// been revoked.
const secretPrefix = "sk-slice-"

var secretPattern = regexp.MustCompile(secretPrefix + `[A-Z2-7]{26,}`)

// NewSecret returns the text that a caller sends as its key. It has at least 128 random bits, so a fast hash suffices to store it.
func NewSecret() string { return secretPrefix + rand.Text() }

// ContainsSecret reports whether a text has anything in it that NewSecret could have returned.
func ContainsSecret(text string) bool {
	return strings.Contains(text, secretPrefix) && secretPattern.MatchString(text)
}

// LooksLikeSecret reports whether a credential is meant as one of ours. It may be cut short or mistyped, and still give most of
// a secret away.
func LooksLikeSecret(credential string) bool {
	return strings.HasPrefix(credential, secretPrefix) || ContainsSecret(credential)
}

// Redact replaces all in a text that NewSecret could have returned.
func Redact(text string) string {
	if !strings.Contains(text, secretPrefix) {
		return text
	}
	return secretPattern.ReplaceAllLiteralString(text, secretPrefix+"REDACTED")
}

// Hash is the SHA-256 hash of a secret. It is stored in hexadecimal.
type Hash [sha256.Size]byte

// HashOf returns the hash of a secret.
func HashOf(secret string) Hash { return sha256.Sum256([]byte(secret)) }

func (h Hash) short() string { return hex.EncodeToString(h[:8]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	decoded, err := hex.AppendDecode(nil, text)
	if err != nil || len(decoded) != len(h) {
		return fmt.Errorf("a key's hash must be %d hexadecimal digits", 2*len(h))
	}
	*h = Hash(decoded)
	return nil
}
