package fakehub

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// Faults are the ways in which a hub misbehaves. The zero value is none.
type Faults struct {
	// Status answers every request.
	Status int
	// CutAfter breaks the connection once a reply has had that many bytes of a file.
	CutAfter int64
	// Times, where set, is how often Status or CutAfter strikes before all faults end.
	Times int
	// HoldAt makes a reply wait at that offset of its file, until the faults are set again. A test can so look at a download
	// that is under way. A provider reads the start of a file at a deploy, up to 256 KiB or a GGUF file's whole header.
	HoldAt int64
	// Corrupt changes the last byte of each file in LFS.
	Corrupt bool
	// IgnoreRange sends the whole file, whatever was asked for.
	IgnoreRange bool
}

// SetFaults replaces the faults, and lets the replies go on that are held.
func (h *Hub) SetFaults(faults Faults) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faults = faults
	close(h.changed)
	h.changed = make(chan struct{})
}

// spendFault counts one strike. The caller holds the lock.
func (h *Hub) spendFault() {
	if h.faults.Times == 1 {
		h.faults = Faults{}
	}
	h.faults.Times = max(h.faults.Times-1, 0)
}

func (h *Hub) currentFaults() (Faults, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.faults, h.changed
}

func (h *Hub) serveContent(w http.ResponseWriter, r *http.Request, name string, file File) {
	content, done := file.open()
	defer done()
	h.countSending(1)
	defer h.countSending(-1)
	if faults, _ := h.currentFaults(); faults.IgnoreRange {
		r.Header.Del("Range")
	}
	w.Header().Set("ETag", strconv.Quote(file.checksum))
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(&sender{ResponseWriter: w, ctx: r.Context(), hub: h, name: name, file: file}, r, "", time.Time{}, content)
}

func (h *Hub) countSending(change int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts.Sending += change
}

// sender counts the bytes of one reply, and applies the faults to them.
type sender struct {
	http.ResponseWriter
	ctx  context.Context
	hub  *Hub
	name string
	file File
	// first is the offset in the file at which the reply starts.
	first, sent int64
}

func (s *sender) WriteHeader(status int) {
	_, _ = fmt.Sscanf(s.Header().Get("Content-Range"), "bytes %d-", &s.first) // A reply with no range starts at 0.
	s.ResponseWriter.WriteHeader(status)
}

func (s *sender) Write(content []byte) (written int, _ error) {
	for written < len(content) {
		faults, changed := s.hub.currentFaults()
		offset, next := s.first+s.sent, content[written:]
		if faults.HoldAt > 0 && offset >= faults.HoldAt {
			s.flush()
			select {
			case <-changed:
				continue
			case <-s.ctx.Done():
				return written, s.ctx.Err()
			}
		}
		if faults.CutAfter > 0 && s.sent >= faults.CutAfter {
			s.cut()
		}
		for _, room := range []int64{faults.HoldAt - offset, faults.CutAfter - s.sent} {
			if room > 0 {
				next = next[:min(int64(len(next)), room)]
			}
		}
		if faults.Corrupt && s.file.inLFS && offset+int64(len(next)) == s.file.size {
			next = bytes.Clone(next)
			next[len(next)-1]++
		}
		s.count(int64(len(next))) // This comes first, so that a caller who has the bytes finds them counted.
		n, err := s.ResponseWriter.Write(next)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (s *sender) flush() { _ = http.NewResponseController(s.ResponseWriter).Flush() } // It fails only if the caller has left.

func (s *sender) cut() {
	s.flush()
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.hub.spendFault()
	panic(http.ErrAbortHandler)
}

func (s *sender) count(bytes int64) {
	s.sent += bytes
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.hub.counts.Bytes += bytes
	s.hub.counts.BytesOf[s.name] += bytes
}
