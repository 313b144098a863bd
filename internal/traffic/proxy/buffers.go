package proxy

import (
	"sync"
	"sync/atomic"
)

const (
	smallBufferSize, bufferSize = 4 << 10, 32 << 10
	// maxLargeBuffers bounds the large buffers that are in use. Further copies go on with small ones.
	maxLargeBuffers = 1024
)

var (
	smallBuffers = sync.Pool{New: func() any { return new([smallBufferSize]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}
	largeInUse   atomic.Int64
)

// copyBuffer is the buffer for copying one stream. Most streams wait most of the time, so it is large only while bytes
// come in bulk. The zero value is ready for use.
type copyBuffer struct {
	small *[smallBufferSize]byte
	large *[bufferSize]byte
}

// next returns the buffer for the next read, given how many bytes the last read returned or the next is expected to.
// It ends the use of the buffer that it returned before.
func (b *copyBuffer) next(bytes int) []byte {
	switch inBulk := bytes > smallBufferSize/2; {
	case !inBulk:
		b.releaseLarge()
	case b.large == nil && largeInUse.Load() < maxLargeBuffers:
		largeInUse.Add(1)
		b.large = largeBuffers.Get().(*[bufferSize]byte)
	}
	if b.large != nil {
		return b.large[:]
	}
	if b.small == nil {
		b.small = smallBuffers.Get().(*[smallBufferSize]byte)
	}
	return b.small[:]
}

func (b *copyBuffer) releaseLarge() {
	if b.large != nil {
		largeBuffers.Put(b.large)
		largeInUse.Add(-1)
		b.large = nil
	}
}

func (b *copyBuffer) release() {
	b.releaseLarge()
	if b.small != nil {
		smallBuffers.Put(b.small)
		b.small = nil
	}
}
