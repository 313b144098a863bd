package prefix

import "github.com/cespare/xxhash/v2"

// chain hashes a prompt from its start, and cuts it into blocks. Where it cuts depends only on what came before, so
// two prompts have the same blocks for as long as they have the same text.
//
// It cuts at the end of a message, because a conversation's next prompt continues from there, and otherwise one step
// after the last cut. A prompt of 100 KB has under 200 blocks, and no prompt has over 600.
type chain struct {
	hash   xxhash.Digest
	blocks Prompt
	// position is the size of the prompt so far, and lastCut is where its last block ends.
	position, lastCut int
	// messageStart is where the current message begins, with any tiny messages that were merged into it.
	messageStart int
	// steps is how many blocks a prompt without messages has up to stepsEnd. endMessage brings both up to date.
	steps, stepsEnd int
}

// minMessageSize is the size below which a message is merged into the next message.
const minMessageSize = 32

// stepAt returns the size of a block that starts at this position and meets no message's end. A match is short by
// less than one step, which is a small share of all but the shortest prompts.
func stepAt(position int) int {
	if position >= 256<<10 {
		return position / 16
	}
	return min(max(position/32, 128), 1024)
}

// spareBlocksAt returns how many blocks the ends of messages may have added to a prompt of this size.
func spareBlocksAt(position int) int { return min(24+position/(16<<10), 100) }

func newChain(model, salt uint64) *chain {
	c := &chain{}
	c.hash.ResetWithSeed(hashPair(model, salt))
	return c
}

func (c *chain) nextCut() int { return c.lastCut + stepAt(c.lastCut) }

// addText adds text, which may be cut anywhere.
func (c *chain) addText(text []byte) {
	for len(text) > 0 {
		size := min(len(text), c.nextCut()-c.position)
		c.addWhole(text[:size], size)
		text = text[size:]
	}
}

// addWhole adds data that cannot be cut, and that counts for the given size.
func (c *chain) addWhole(data []byte, size int) {
	_, _ = c.hash.Write(data) // Writing to a hash never fails.
	c.position += size
	if c.position >= c.nextCut() {
		c.cut()
	}
}

// endMessage cuts at the end of a message, unless the message is tiny or the prompt has used up its spare blocks.
func (c *chain) endMessage() {
	if c.position-c.messageStart < minMessageSize {
		return
	}
	c.messageStart = c.position
	for c.stepsEnd+stepAt(c.stepsEnd) <= c.position {
		c.stepsEnd += stepAt(c.stepsEnd)
		c.steps++
	}
	if c.position > c.lastCut && len(c.blocks) < c.steps+spareBlocksAt(c.position) {
		c.cut()
	}
}

func (c *chain) cut() {
	c.blocks = append(c.blocks, Block{Hash: c.hash.Sum64(), End: c.position})
	c.lastCut = c.position
}

// finish returns the blocks, of which the last is the whole prompt.
func (c *chain) finish() Prompt {
	if c.position > c.lastCut {
		c.cut()
	}
	return c.blocks
}
