// Correct uses of all that jostle has to take over from Go's runtime. None leaves a goroutine
// blocked for good.
package correct

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"reflect"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func together(count int, work func(i int)) {
	var all sync.WaitGroup
	for i := 0; i < count; i++ {
		all.Add(1)
		go func(i int) {
			defer all.Done()
			work(i)
		}(i)
	}
	all.Wait()
}

type node struct {
	next  *node
	value int
}

func chain(length int) *node {
	if length == 0 {
		return nil
	}
	return &node{chain(length - 1), length}
}

func TestCollectorAndGrowingStacks(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	var lock sync.Mutex
	var latest *node
	together(4, func(i int) {
		for round := 0; round < 3; round++ {
			own, sum := chain(2000), 0
			lock.Lock()
			own, latest = latest, own
			lock.Unlock()
			if i == 0 {
				runtime.GC()
				runtime.Stack(make([]byte, 1<<14), true)
			}
			for at := own; at != nil; at = at.next {
				sum += at.value
			}
			if own != nil && sum != 2000*2001/2 {
				t.Errorf("the sum is %d", sum)
			}
		}
	})
}

// The collector stops the writers inside the map, and goes on doing so after the program's end.
func TestCollectedMap(t *testing.T) {
	if os.Getenv("GOGC") == "" {
		t.Skip()
	}
	var lock sync.Mutex
	pages := map[int][4096]byte{}
	fill := func(int) {
		for i := 0; i < 100; i++ {
			lock.Lock()
			pages[len(pages)] = [4096]byte{}
			lock.Unlock()
		}
	}
	together(3, fill)
	time.AfterFunc(time.Second, func() { together(3, fill) })
}

func TestLockedThreads(t *testing.T) {
	ball := make(chan int)
	together(4, func(i int) {
		runtime.LockOSThread()
		thread := syscall.Gettid()
		if i%2 == 0 {
			defer runtime.UnlockOSThread()
			ball <- i
		} else {
			<-ball
		}
		if syscall.Gettid() != thread {
			t.Error("the goroutine has changed its thread")
		}
	})
}

func TestOneProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	TestSpinning(t)
	TestBlockingCalls(t)
}

func TestSpinning(t *testing.T) {
	var stage atomic.Int32
	together(3, func(i int) {
		for stage.Load() != int32(2-i) {
			if i == 1 {
				runtime.Gosched()
			}
		}
		stage.Add(1)
	})
	done := make(chan struct{})
	time.AfterFunc(time.Millisecond, func() { close(done) })
	for waiting := true; waiting; {
		select {
		case <-done:
			waiting = false
		default:
		}
	}
}

func TestBlockingCalls(t *testing.T) {
	const readers = 6
	var pipe [2]int
	if err := syscall.Pipe(pipe[:]); err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(pipe[0])
	defer syscall.Close(pipe[1])
	together(2*readers, func(i int) {
		move := syscall.Read
		if i >= readers {
			move = syscall.Write
		}
		if count, err := move(pipe[i/readers], []byte{1}); count != 1 {
			t.Error(err)
		}
	})
}

func TestPoller(t *testing.T) {
	reader, writer, _ := os.Pipe()
	defer reader.Close()
	go func() {
		writer.Write(make([]byte, 200000))
		writer.Close()
	}()
	if count, err := io.Copy(io.Discard, reader); count != 200000 {
		t.Error(count, err)
	}
}

func TestSignals(t *testing.T) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go syscall.Kill(os.Getpid(), syscall.SIGUSR1)
	<-signals
}

func TestFinalizers(t *testing.T) {
	finalized := make(chan int, 1)
	together(1, func(int) { runtime.SetFinalizer(chain(1), func(n *node) { finalized <- n.value }) })
	for len(finalized) == 0 {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}

func TestPanics(t *testing.T) {
	var counter atomic.Int64
	together(4, func(i int) {
		defer func() {
			if _, faulted := recover().(runtime.Error); faulted != (i%2 == 0) {
				t.Error("a panic was missed or invented")
			}
		}()
		[]*atomic.Int64{nil, &counter}[i%2].Add(1)
		runtime.Goexit()
	})
}

func TestSelectIsFair(t *testing.T) {
	always, stop := make(chan int), make(chan int)
	close(always)
	go close(stop)
	for stopped := false; !stopped; {
		select {
		case <-always:
		case <-stop:
			stopped = true
		}
	}
	reflect.Select([]reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(stop)}})
}

func TestTime(t *testing.T) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ticker := time.NewTicker(20 * time.Second)
	defer ticker.Stop()
	together(2, func(int) { <-ticker.C })
	<-ctx.Done()
	if took := time.Since(start); took < time.Minute || took > 2*time.Minute {
		t.Errorf("a minute took %v", took)
	}
}

func TestLateButNotLeaked(t *testing.T) {
	result := make(chan int)
	go func() { <-result }()
	go func() {
		<-time.After(time.Hour)
		result <- 1
	}()
}

func TestOwnChild(t *testing.T) {
	together(2, func(int) {
		output, err := exec.Command(os.Args[0], "-test.run=TestSelectIsFair").Output()
		if err != nil || !bytes.Contains(output, []byte("PASS")) {
			t.Errorf("got %q and %v", output, err)
		}
	})
}

func TestLeavesTimers(t *testing.T) {
	if os.Getenv("LEAVES_TIMERS") == "" {
		return
	}
	time.AfterFunc(time.Minute, func() { panic("too slow") })
	go func() {
		for range time.Tick(time.Second) {
			os.Stdout.WriteString("tick\n")
		}
	}()
}

func TestChildEndsInTime(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second/2)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=LeavesTimers|LateButNotLeaked")
	child.Env = append(os.Environ(), "LEAVES_TIMERS=1")
	if output, err := child.CombinedOutput(); err != nil || string(output) != "PASS\n" {
		t.Errorf("got %q and %v", output, err)
	}
}

func TestAlone(t *testing.T) {
	t.Run("inner", func(t *testing.T) { chain(10) })
}

func TestSkipped(t *testing.T) { t.Skip() }
