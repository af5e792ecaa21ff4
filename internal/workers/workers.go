// Package workers runs one sorter's tasks on a bounded number of goroutines.
//
// The caller counts as a worker: while it waits for a task it runs others. So a pool of one starts no
// goroutine, and a pool of two keeps two cores busy whichever side has more to do. No task may wait for one that has not begun.
package workers

import (
	"slices"
	"sync"

	"github.com/tungsort/tungsort/internal/errs"
)

// A Task is work that can be started again once it has been waited for.
type Task struct {
	Run func()

	pending   bool    // started and not done
	dropped   bool    // it is not to run
	blockers  int     // tasks that must finish first
	followers []*Task // those that it blocks
}

// A Pool is a queue of tasks. Its goroutines end as soon as they find nothing to run.
type Pool struct {
	size     int
	onGoexit func()

	mu         sync.Mutex // guards the rest, and the tasks' own fields
	changed    sync.Cond
	ready      []*Task
	goroutines int
	lenders    int  // callers that wait and run nothing
	broken     bool // a task has ended its goroutine, so no other is run
}

// New returns a pool of that many workers, the caller included. If a task ends its goroutine, as
// testing.T.Fatal does, onGoexit is called and every Wait fails.
func New(size int, onGoexit func()) *Pool {
	p := &Pool{size: size, onGoexit: onGoexit}
	p.changed.L = &p.mu
	return p
}

// Size is the count of workers.
func (p *Pool) Size() int { return p.size }

// Start queues t to run after some other tasks, of which any may be nil. It runs at the latest when it is
// waited for.
func (p *Pool) Start(t *Task, after ...*Task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.pending = true
	t.dropped = false
	for _, other := range after {
		if other != nil && other.pending {
			other.followers = append(other.followers, t)
			t.blockers++
		}
	}
	if t.blockers == 0 {
		p.ready = append(p.ready, t)
		p.wake()
	}
}

// Done reports whether t is neither queued nor running.
func (p *Pool) Done(t *Task) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !t.pending
}

// Wait returns once t is done, and runs tasks meanwhile.
func (p *Pool) Wait(t *Task) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for t.pending {
		if len(p.ready) == 0 {
			p.changed.Wait()
			continue
		}
		p.run(max(0, slices.Index(p.ready, t)))
	}
	if p.broken {
		return errs.ErrGoexit
	}
	return nil
}

// Abandon returns once none of the tasks is queued or running. It drops those that have not begun, and runs
// none. Every task that one of them follows or blocks must be among them.
func (p *Pool) Abandon(tasks ...*Task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range tasks {
		t.dropped = true
	}
	for slices.ContainsFunc(tasks, func(t *Task) bool { return t.pending }) {
		if i := slices.IndexFunc(p.ready, func(t *Task) bool { return t.dropped }); i >= 0 {
			p.run(i)
		} else {
			p.changed.Wait()
		}
	}
}

// Go runs a job, which may wait for tasks, on a new goroutine that takes the place of a worker.
func (p *Pool) Go(job func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spawn(job)
}

// Lend lets a goroutine work in the caller's place while it waits for something that is not a task.
func (p *Pool) Lend(wait func()) {
	p.addLenders(1)
	defer p.addLenders(-1)
	wait()
}

func (p *Pool) addLenders(count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lenders += count
	p.wake()
}

func (p *Pool) mostGoroutines() int { return p.size - 1 + min(p.lenders, 1) }

func (p *Pool) wake() {
	p.changed.Broadcast()
	if len(p.ready) > 0 && p.goroutines < p.mostGoroutines() {
		p.spawn(p.work)
	}
}

func (p *Pool) spawn(f func()) {
	p.goroutines++
	go func() {
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.goroutines--
			p.wake()
		}()
		f()
	}()
}

func (p *Pool) work() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.ready) > 0 && p.goroutines <= p.mostGoroutines() {
		p.run(0)
	}
}

// run takes a task from the queue, and runs it with the lock released.
func (p *Pool) run(position int) {
	t := p.ready[position]
	p.ready = slices.Delete(p.ready, position, position+1)
	returned := t.dropped || p.broken
	p.wake()
	p.mu.Unlock()
	defer func() {
		if !returned {
			p.onGoexit()
		}
		p.mu.Lock()
		p.broken = p.broken || !returned
		p.finish(t)
	}()
	if !returned {
		t.Run()
		returned = true
	}
}

// finish puts the tasks that t has blocked first in the queue, since what they need is still in cache.
func (p *Pool) finish(t *Task) {
	t.pending = false
	for _, follower := range slices.Backward(t.followers) {
		follower.blockers--
		if follower.blockers == 0 {
			p.ready = slices.Insert(p.ready, 0, follower)
		}
	}
	t.followers = t.followers[:0]
	p.wake()
}
