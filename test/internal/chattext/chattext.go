// Package chattext turns the calls of a trace into chat messages, and chat messages back into the blocks of a prefix cache.
// The benchmarks' load generator does the first, and their test server the second.
package chattext

import (
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
)

const (
	// Token is the text of each token of the test server's replies. It occurs nowhere else in a reply.
	Token = "Zzz "

	tokenBytes       = 4
	blockBytes       = tokenBytes * llm.BlockTokens
	blocksPerMessage = 4
)

// Message is one message of a chat, in OpenAI's format.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// filler is a mebibyte of random words. It has line breaks, so a JSON parser meets escapes as it does in real prompts.
var filler = sync.OnceValue(func() string {
	const letters = "etaoinshrdlucmfwypvb"
	random := rand.New(rand.NewPCG(1, 0))
	var text strings.Builder
	for word := 1; text.Len() < 1<<20; word++ {
		for range 2 + random.IntN(7) {
			text.WriteByte(letters[random.IntN(len(letters))])
		}
		if word%30 == 0 {
			text.WriteByte('\n')
		} else {
			text.WriteByte(' ')
		}
	}
	return text.String()
})

// Messages returns a call's prompt. Two prompts have the same text for as long as their blocks have the same IDs. The
// first block of several is the system message.
func Messages(call llm.Call) []Message {
	text := make([]byte, 0, len(call.Blocks)*blockBytes)
	for _, id := range call.Blocks {
		// Mixing the ID makes two blocks differ from their first bytes on.
		mixed := rand.NewPCG(id, 0).Uint64()
		start := len(text)
		text = fmt.Appendf(text, "%016x ", mixed)
		words := filler()[mixed%uint64(len(filler())-blockBytes):]
		text = append(text, words[:start+blockBytes-len(text)]...)
	}
	rest := string(text[:min(len(text), call.InputTokens*tokenBytes)])

	var messages []Message
	if len(rest) > blockBytes {
		messages = append(messages, Message{Role: "system", Content: rest[:blockBytes]})
		rest = rest[blockBytes:]
	}
	for rest != "" {
		length := min(len(rest), blocksPerMessage*blockBytes)
		messages = append(messages, Message{Role: "user", Content: rest[:length]})
		rest = rest[length:]
	}
	return messages
}

var seed = maphash.MakeSeed()

// Prompt returns the length and the blocks of a prompt. A block's ID is a hash of all the text up to the block's end.
// IDs can be compared only within one process.
func Prompt(messages []Message) (call llm.Call) {
	var hash maphash.Hash
	hash.SetSeed(seed)
	hashed := 0
	for _, message := range messages {
		for rest := message.Content; rest != ""; {
			length := min(len(rest), blockBytes-hashed%blockBytes)
			hash.WriteString(rest[:length])
			rest = rest[length:]
			hashed += length
			if hashed%blockBytes == 0 {
				call.Blocks = append(call.Blocks, hash.Sum64())
			}
		}
	}
	if hashed%blockBytes != 0 {
		call.Blocks = append(call.Blocks, hash.Sum64())
	}
	call.InputTokens = (hashed + tokenBytes - 1) / tokenBytes
	return call
}
