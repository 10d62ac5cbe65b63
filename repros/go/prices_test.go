// Package repros has three bugs. Each has a test, and another, ending in Fixed, for its fix.
package repros

import (
	"sync"
	"testing"
)

// A table of prices. Total holds the read lock and calls Price, which takes it again. If a writer
// has come in between, that second reader waits for the writer, and the writer for the first.
type prices struct {
	lock  sync.RWMutex
	cents map[string]int
	fixed bool
}

func (p *prices) Price(item string) int {
	p.lock.RLock()
	defer p.lock.RUnlock()
	return p.cents[item]
}

func (p *prices) Total(items ...string) (total int) {
	p.lock.RLock()
	defer p.lock.RUnlock()
	for _, item := range items {
		if p.fixed {
			total += p.cents[item]
		} else {
			total += p.Price(item)
		}
	}
	return total
}

func (p *prices) Set(item string, cents int) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.cents[item] = cents
}

func checkPrices(t *testing.T, fixed bool) {
	table := &prices{cents: map[string]int{"tea": 300, "bun": 200}, fixed: fixed}
	changed := make(chan struct{})
	go func() {
		table.Set("tea", 350)
		close(changed)
	}()
	if total := table.Total("tea", "bun"); total != 500 && total != 550 {
		t.Errorf("the total is %d", total)
	}
	<-changed
}

func TestPrices(t *testing.T)      { checkPrices(t, false) }
func TestPricesFixed(t *testing.T) { checkPrices(t, true) }
