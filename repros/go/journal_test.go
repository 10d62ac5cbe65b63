package repros

import "testing"

// A journal that a goroutine writes in the background. If an entry and the order to stop are both
// waiting, its select may take the order first, and the entry is lost.
type journal struct {
	entries chan string
	stop    chan struct{}
	stopped chan struct{}
	written []string
}

func openJournal(fixed bool) *journal {
	j := &journal{entries: make(chan string, 8), stop: make(chan struct{}), stopped: make(chan struct{})}
	ready := make(chan struct{})
	go j.write(ready, fixed)
	<-ready
	return j
}

func (j *journal) write(ready chan<- struct{}, fixed bool) {
	defer close(j.stopped)
	close(ready)
	for {
		select {
		case entry := <-j.entries:
			j.written = append(j.written, entry)
		case <-j.stop:
			for fixed && len(j.entries) > 0 {
				j.written = append(j.written, <-j.entries)
			}
			return
		}
	}
}

func (j *journal) Close() {
	close(j.stop)
	<-j.stopped
}

func checkJournal(t *testing.T, fixed bool) {
	j := openJournal(fixed)
	j.entries <- "paid"
	j.Close()
	if len(j.written) != 1 {
		t.Errorf("%d entries were written", len(j.written))
	}
}

func TestJournal(t *testing.T)      { checkJournal(t, false) }
func TestJournalFixed(t *testing.T) { checkJournal(t, true) }
