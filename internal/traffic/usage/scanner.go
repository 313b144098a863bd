package usage

import (
	"bytes"
	"math"
	"strconv"
)

// jsonSpace has the bytes that JSON counts as white space.
const jsonSpace = " \t\r\n"

// scanner finds the fields in JSON that arrives in pieces, in constant memory. JSON libraries pull from a reader and keep whole
// strings, while a reply is pushed through here on its way to the caller. The scanner does not check the syntax.
type scanner struct {
	// found is given each top-level object, or each object of a top-level list, once that has ended.
	found   func(r *reading, inList bool)
	reading reading

	// open has the depth objects and lists that have begun and that lead to fields. The deepest are those of
	// [{"choices": [{"delta": {…}}]}].
	open  [5]container
	depth int
	// next is the place of the value that comes next, or nil if that value is of no interest.
	next *place
	// skipped is how many objects and lists are open within a value that is of no interest.
	skipped int
	// mayBeOutput says that a string, object or list has just begun, which is output unless it ends at once.
	mayBeOutput bool

	inString, escaped bool
	// wantsKey says that the next string is a key, and inKey that the current one is.
	wantsKey, inKey bool
	// word has the start of the current key or number, and wordLength its whole length.
	word       [32]byte
	wordLength int
	// failed says that the text is not JSON.
	failed bool
}

type container struct {
	*place
	isList bool
}

// reset makes the scanner ready for a new text.
func (s *scanner) reset() { *s = scanner{found: s.found} }

func (s *scanner) write(data []byte) {
	for len(data) > 0 && !s.failed {
		switch {
		case s.mayBeOutput:
			s.checkForOutput(data[0])
			if s.mayBeOutput {
				data = data[1:]
			}
		case s.inString:
			data = s.readString(data)
		case s.skipped > 0:
			data = s.skip(data)
		default:
			s.readByte(data[0])
			data = data[1:]
		}
	}
}

// checkForOutput looks at the byte after an opening quote or bracket. It leaves mayBeOutput set if the byte is only space.
func (s *scanner) checkForOutput(b byte) {
	if !s.inString && isSpace(b) {
		return
	}
	s.mayBeOutput = false
	if s.inString && b != '"' || !s.inString && b != ']' && b != '}' {
		s.reading.set(outputText, 1)
	}
}

func isSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\r' || b == '\t' }

// readString takes bytes up to the end of the current string, and returns the rest.
func (s *scanner) readString(data []byte) []byte {
	var end int
	end, s.escaped = closingQuote(data, s.escaped)
	if s.inKey {
		s.addToWord(data[:end])
	}
	if end == len(data) {
		return nil
	}
	s.inString = false
	if s.inKey {
		s.next = s.open[s.depth-1].members[string(s.takeWord())]
		s.inKey, s.wantsKey = false, false
		if s.next != nil && s.next.field == vllmOrSGLang {
			s.reading.set(vllmOrSGLang, 1)
		}
	}
	return data[end+1:]
}

// closingQuote returns the position of the quote that ends a string, or len(data) if the string goes on. escaped says that
// data follows a backslash which escapes its first byte, and endsEscaped says the same of what will follow data.
func closingQuote(data []byte, escaped bool) (end int, endsEscaped bool) {
	start := 0
	if escaped {
		start = 1
	}
	for start < len(data) {
		end = len(data)
		if i := bytes.IndexByte(data[start:], '"'); i >= 0 {
			end = start + i
		}
		backslashes := 0
		for end-backslashes > start && data[end-backslashes-1] == '\\' {
			backslashes++
		}
		if odd := backslashes%2 == 1; !odd || end == len(data) {
			return end, odd
		}
		start = end + 1
	}
	return len(data), false
}

// nesting says how a byte outside strings changes the depth. A quote is marked too, so that one look-up finds all that matters.
var nesting = [256]int8{'{': 1, '[': 1, '}': -1, ']': -1, '"': math.MaxInt8}

// skip takes bytes of a value that is of no interest, up to its end or its next string, and returns the rest.
func (s *scanner) skip(data []byte) []byte {
	for i, b := range data {
		switch {
		case nesting[b] == 0:
			continue
		case b == '"':
			s.inString = true
		default:
			s.skipped += int(nesting[b])
		}
		return data[i+1:]
	}
	return nil
}

func (s *scanner) readByte(b byte) {
	switch {
	case isSpace(b), b == ':':
	case b == '{', b == '[':
		s.begin(b == '[')
	case s.depth == 0:
		s.failed = true
	case b == '"':
		s.inString, s.inKey, s.wordLength = true, s.wantsKey, 0
		s.mayBeOutput = !s.inKey && s.next != nil && s.next.field == outputText
	case b == ',':
		s.endValue()
	case b == '}', b == ']':
		s.end()
	default:
		s.addToWord([]byte{b})
	}
}

func (s *scanner) begin(isList bool) {
	at := s.next
	switch {
	case s.depth == 0:
		at = document
	case s.open[s.depth-1].isList && !isList:
		at = s.open[s.depth-1].place
	}
	s.next, s.wordLength = nil, 0
	if at == nil || at.members == nil || isList && !at.listed || s.depth == len(s.open) {
		s.skipped = 1
		s.mayBeOutput = at == answerText
		return
	}
	s.open[s.depth] = container{at, isList}
	s.depth++
	s.wantsKey = !isList
}

func (s *scanner) end() {
	s.endValue()
	s.depth--
	s.wantsKey = false
	if ended := s.open[s.depth]; ended.place == document && !ended.isList {
		s.found(&s.reading, s.depth > 0)
		s.reading = reading{}
	}
}

// endValue records the value that has just ended, if that is a field's and is a whole number that can be believed.
func (s *scanner) endValue() {
	if word := s.takeWord(); s.next != nil && s.next.field != noField && s.next.field != outputText && len(word) > 0 {
		value, err := strconv.ParseFloat(string(word), 64)
		if err == nil && value >= 0 && value <= maxTokens && value == math.Trunc(value) {
			s.reading.set(s.next.field, int64(value))
		}
	}
	s.next, s.wantsKey = nil, !s.open[s.depth-1].isList
}

func (s *scanner) addToWord(part []byte) {
	copy(s.word[min(s.wordLength, len(s.word)):], part)
	s.wordLength += len(part)
}

// takeWord ends the current key or number, and returns it. A word that is too long to be of interest comes back empty.
func (s *scanner) takeWord() []byte {
	length := s.wordLength
	s.wordLength = 0
	if length > len(s.word) {
		return nil
	}
	return s.word[:length]
}
