package pause

// Signal wakes a loop that receives from it. Any number of Raise calls between two receives are merged into one wake-up.
type Signal chan struct{}

// NewSignal returns a Signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise makes the next receive from the signal succeed. It never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
