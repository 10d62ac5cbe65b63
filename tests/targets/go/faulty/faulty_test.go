package faulty

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"
)

type account struct {
	lock    sync.Mutex
	balance int
}

func transfer(from, to *account, done *sync.WaitGroup) {
	defer done.Done()
	from.lock.Lock()
	defer from.lock.Unlock()
	to.lock.Lock() // the second lock
	defer to.lock.Unlock()
	from.balance--
	to.balance++
}

func TestLockOrder(t *testing.T) {
	var a, b account
	var done sync.WaitGroup
	done.Add(2)
	go transfer(&a, &b, &done) // the first transfer
	go transfer(&b, &a, &done)
	done.Wait()
}

var hits int

func TestLostUpdate(t *testing.T) {
	done := make(chan struct{})
	go func() {
		hits++ // one hit
		close(done)
	}()
	hits++
	<-done
	if hits != 2 {
		t.Errorf("%d hits", hits)
	}
}

func beside(work, other func()) {
	done := make(chan struct{})
	go func() {
		other()
		close(done)
	}()
	work()
	<-done
}

var (
	names   = map[string]int{}
	numbers = map[int]int{1: 1}
)

func TestMapWrites(t *testing.T) {
	beside(func() { names["a"] = 1 }, func() { names["b"] = 2 })
}

// The collector stops one writer in the middle of a write, with no help from jostle.
func TestCollectedMap(t *testing.T) {
	debug.SetGCPercent(1)
	pages := map[int][4096]byte{}
	fill := func() {
		for i := 0; i < 2000; i++ {
			pages[len(pages)] = [4096]byte{}
		}
	}
	beside(fill, fill)
}

func TestMapReadAndDelete(t *testing.T) {
	beside(func() { delete(numbers, 1) }, func() { hits = numbers[2] })
}

func TestSharedBuffer(t *testing.T) {
	var log bytes.Buffer
	write := func() { fmt.Fprintln(&log, "line") }
	if beside(write, write); log.Len() != 10 {
		t.Errorf("got %q", log.String())
	}
}

func TestFinalizer(t *testing.T) {
	started, done := make(chan struct{}), make(chan struct{})
	runtime.SetFinalizer(new([64]byte), func(*[64]byte) {
		close(started)
		hits++
		close(done)
	})
	runtime.GC()
	<-started
	hits++
	if <-done; hits != 2 {
		t.Errorf("%d hits", hits)
	}
}

func TestParallel(t *testing.T) {
	var shared account
	t.Cleanup(func() {
		if shared.balance != 2 {
			t.Errorf("the balance is %d", shared.balance)
		}
	})
	for _, name := range []string{"a", "b"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shared.balance++
		})
	}
}

func TestDeadlockBesideTicker(t *testing.T) {
	defer time.NewTicker(time.Microsecond).Stop()
	<-make(chan int)
}

func TestLeakBesideTicker(t *testing.T) {
	go func() {
		for range time.Tick(time.Second) {
		}
	}()
	go func() { <-make(chan int) }() // never sent to
}

func TestLeakBesideWatchdogs(t *testing.T) {
	time.AfterFunc(time.Second, func() { panic("too slow") })
	time.AfterFunc(time.Minute, func() { os.Exit(3) })
	go func() {
		time.Sleep(time.Hour)
		<-make(chan int)
	}()
}

func TestChildLeaks(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	exec.CommandContext(ctx, os.Args[0], "-test.run=LeakBesideTicker").Run()
}

func TestReadsTwice(t *testing.T) {
	var table sync.RWMutex
	table.RLock()
	go table.Lock()
	time.Sleep(time.Second)
	table.RLock()
}

func closeTwice(signal chan int) {
	close(signal)
	close(signal)
}

func TestPanics(t *testing.T) {
	go closeTwice(make(chan int))
	time.Sleep(time.Second)
}

//go:noinline
func churn(n uint64) uint64 {
	for ; n != 1; n = n*6364136223846793005 | 2 { // never 1
	}
	return n
}

func TestChurns(t *testing.T) { t.Log(churn(5)) }
