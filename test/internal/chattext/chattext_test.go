package chattext_test

import (
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/test/internal/chattext"
)

// The server must find exactly the sharing that the trace has, or the benchmarks would measure another trace.
func TestTextKeepsTheTracesLengthsAndSharedBlocks(t *testing.T) {
	hashOf, idOf, shared := map[uint64]uint64{}, map[uint64]uint64{}, 0
	for _, call := range llm.Conversations(1, 2*time.Minute) {
		read := chattext.Prompt(chattext.Messages(call))
		if read.InputTokens != call.InputTokens || len(read.Blocks) != len(call.Blocks) {
			t.Fatalf("%d tokens in %d blocks are read as %d in %d",
				call.InputTokens, len(call.Blocks), read.InputTokens, len(read.Blocks))
		}
		for i, id := range call.Blocks {
			hash := read.Blocks[i]
			earlierHash, idSeen := hashOf[id]
			earlierID, hashSeen := idOf[hash]
			if idSeen && earlierHash != hash || hashSeen && earlierID != id {
				t.Fatalf("block %d has the hash %x, which does not stand for that block alone", id, hash)
			}
			if idSeen && i > 0 {
				shared++
			}
			hashOf[id], idOf[hash] = hash, id
		}
	}
	if shared == 0 {
		t.Error("no two prompts share more than their first block")
	}
}

func TestABlockAfterADifferentBlockIsDifferent(t *testing.T) {
	second := func(first uint64) uint64 {
		return chattext.Prompt(chattext.Messages(llm.Call{Blocks: []uint64{first, 9}, InputTokens: 2 * llm.BlockTokens})).Blocks[1]
	}
	if second(1) == second(2) {
		t.Error("the hashes are not chained")
	}
}
