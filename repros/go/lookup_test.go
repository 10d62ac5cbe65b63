package repros

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

// A lookup with a deadline. Once the caller has given up, nobody receives the answer, so the
// goroutine that sends it is blocked for good. The test passes all the same.
func lookup(ctx context.Context, name string, fixed bool) (string, error) {
	room := 0
	if fixed {
		room = 1
	}
	answer := make(chan string, room)
	go func() {
		answer <- strings.ToUpper(name)
	}()
	select {
	case found := <-answer:
		return found, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func checkLookup(t *testing.T, fixed bool) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	if found, err := lookup(ctx, "tea", fixed); found != "TEA" && !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %q and %v", found, err)
	}
}

func TestLookup(t *testing.T)      { checkLookup(t, false) }
func TestLookupFixed(t *testing.T) { checkLookup(t, true) }
