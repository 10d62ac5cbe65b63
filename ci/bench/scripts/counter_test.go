package counter

import (
	"sync"
	"testing"
)

// Two goroutines count under one lock.
func TestCounter(t *testing.T) {
	var lock sync.Mutex
	var group sync.WaitGroup
	count := 0
	for i := 0; i < 2; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			lock.Lock()
			count++
			lock.Unlock()
		}()
	}
	group.Wait()
	if count != 2 {
		t.Fatal(count)
	}
}
