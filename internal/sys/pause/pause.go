// Package pause has the ways in which loops wait. It imports only the standard library.
package pause

import (
	"context"
	"time"
)

// For sleeps, and tells whether it did so for all of the time.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
