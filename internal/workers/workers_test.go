package workers_test

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/internal/workers"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestAbandonAwaitsWhatRunsAndDropsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, proceed, runs := workers.New(2, nil), make(chan struct{}), 0
		running := &workers.Task{Run: func() { <-proceed }}
		follower := &workers.Task{Run: func() { runs++ }}
		other := &workers.Task{Run: func() {}}
		pool.Start(running)
		synctest.Wait()
		pool.Start(follower, running)
		pool.Start(other)

		returned := false
		go func() {
			pool.Abandon(running, follower)
			returned = true
		}()
		synctest.Wait()
		if returned || pool.Done(other) {
			t.Errorf("beside a running task, Abandon returned: %t; ran another: %t", returned, pool.Done(other))
		}
		close(proceed)
		synctest.Wait()
		if !returned || runs > 0 || !pool.Done(follower) {
			t.Errorf("Abandon returned: %t; the dropped task ran %d times", returned, runs)
		}

		pool.Start(follower)
		testkit.Must(t, pool.Wait(follower))
		if runs != 1 {
			t.Errorf("started again, the dropped task ran %d times", runs)
		}
	})
}

func TestAFollowerRunsDirectlyAfterItsBlocker(t *testing.T) {
	pool, order := workers.New(1, nil), []int{}
	tasks := make([]workers.Task, 4)
	for i := range tasks {
		tasks[i].Run = func() { order = append(order, i) }
	}
	pool.Start(&tasks[0])
	pool.Start(&tasks[1])
	pool.Start(&tasks[2], &tasks[0], nil)
	pool.Start(&tasks[3], &tasks[1], &tasks[2])
	testkit.Must(t, pool.Wait(&tasks[3]))
	if !slices.Equal(order, []int{0, 2, 1, 3}) {
		t.Errorf("they ran in the order %v", order)
	}
}

func TestJobsAndLendersKeepTheCountOfWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, proceed := workers.New(3, nil), make(chan struct{})
		defer close(proceed)
		var running atomic.Int64
		block := func() {
			running.Add(1)
			<-proceed
		}
		want := func(count int64) {
			t.Helper()
			if synctest.Wait(); running.Load() != count {
				t.Errorf("%d are at work, want %d", running.Load(), count)
			}
		}
		pool.Go(block)
		for range 5 {
			pool.Start(&workers.Task{Run: block})
		}
		want(2)
		for range 2 {
			go pool.Lend(func() { <-proceed })
		}
		want(3)
	})
}

func TestATaskThatEndsItsGoroutineFailsEveryWait(t *testing.T) {
	exits := 0
	pool := workers.New(1, func() { exits++ })
	exiting, follower := &workers.Task{Run: runtime.Goexit}, &workers.Task{Run: func() { t.Error("a follower ran") }}
	pool.Start(exiting)
	pool.Start(follower, exiting)
	var waiter sync.WaitGroup
	waiter.Go(func() { t.Errorf("the wait returned %v", pool.Wait(exiting)) })
	waiter.Wait()
	if err := pool.Wait(follower); !errors.Is(err, errs.ErrGoexit) || exits != 1 {
		t.Errorf("%v, after %d exits", err, exits)
	}
}
