// Package pause has two ways for a loop to wait: a sleep that ends with its context, and a signal that wakes the loop.
package pause

import (
	"context"
	"time"
)

// For sleeps for the duration and returns true. If the context ends first, it returns false at once.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
