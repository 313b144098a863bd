package memory

// freeBuffer is the size up to which a buffer takes nothing from its budget. The limit on connections bounds such
// buffers, and a tiny call works however full the budget is.
const freeBuffer = 4 << 10

// Buffer holds a body, and charges its capacity to a budget. It is not safe for concurrent use.
type Buffer struct {
	// Bytes is the content. Its owner may append within the capacity, but must keep no other reference, so that
	// Release does free the memory.
	Bytes []byte

	budget *Budget
	// charged is how much has been taken from the budget.
	charged int64
}

// NewBuffer returns an empty buffer.
func (b *Budget) NewBuffer() *Buffer { return &Buffer{budget: b} }

// CanGrow reports whether the budget now has room for the buffer to reach a capacity.
func (b *Buffer) CanGrow(capacity int64, share Share) bool {
	return capacity <= max(freeBuffer, b.charged) || b.budget.HasRoom(capacity-b.charged, share)
}

// Grow raises the buffer's capacity, or returns the refusal that says why it cannot.
func (b *Buffer) Grow(capacity int64, share Share) error {
	if capacity > freeBuffer {
		if err := b.budget.Take(capacity-b.charged, share); err != nil {
			return err
		}
		b.charged = capacity
	}
	b.Bytes = append(make([]byte, 0, capacity), b.Bytes...)
	return nil
}

// Overdraw appends bytes that must not be lost, even if the budget has no room for them.
func (b *Buffer) Overdraw(chunk []byte) {
	if capacity := int64(len(b.Bytes) + len(chunk)); capacity > int64(cap(b.Bytes)) {
		b.budget.used.Add(capacity - b.charged)
		b.charged = capacity
		b.Bytes = append(make([]byte, 0, capacity), b.Bytes...)
	}
	b.Bytes = append(b.Bytes, chunk...)
}

// Release empties the buffer, and gives its memory back. It may be called again, and on a nil buffer.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	if b.charged > 0 {
		b.budget.Release(b.charged)
	}
	b.Bytes, b.charged = nil, 0
}
