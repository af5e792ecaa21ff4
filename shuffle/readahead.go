package shuffle

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/tungsort/tungsort/internal/pagepool"
)

const (
	// A reader's buffer takes at most this part of its share of the pool, and at most maxBuffer.
	bufferShare = 4
	maxBuffer   = 64 << 20
)

// errGivenUp means that the bytes of a prefetch have gone back to the pool, and must be fetched again.
var errGivenUp = errors.New("the buffer has been given up")

// readAhead fetches the outputs after the one that is being decoded, each on a goroutine of its own,
// into a ring buffer. Until plan is called it fetches nothing ahead.
//
// An output is fetched ahead only if it fits whole. So no such fetch stays open for the decoder to
// reach it, and a storage with few connections cannot deadlock. The others are streamed in their turn.
//
// The buffer is on the heap so that it can be given up at once, while fetches may still write to it.
type readAhead struct {
	fetcher *fetcher
	account *pagepool.Account
	outputs []MapStatus
	largest int64 // the most bytes that are wanted of one output
	running sync.WaitGroup

	// mu guards the rest, and each prefetch's data. It is never held across a call into the storage,
	// or while memory is taken.
	mu     sync.Mutex
	buffer []byte      // reserved in the account, or nil
	queue  []*prefetch // those that have room in buffer, in the order of outputs
	next   int         // the first of outputs that has not been started or passed over
}

// A prefetch is a source whose bytes are fetched ahead.
type prefetch struct {
	ahead  *readAhead
	output int // its place in outputs
	start  int // of its room in the buffer
	size   int
	offset int64  // of its first byte in the output
	data   []byte // that room, or nil once the buffer has been given up
	cancel context.CancelFunc

	done    chan struct{} // closed once fetched and err are set
	fetched int
	err     error
}

func (a *readAhead) plan(account *pagepool.Account, outputs []MapStatus) {
	a.account, a.outputs = account, outputs
	for _, status := range outputs {
		a.largest = max(a.largest, a.fetcher.size(status))
	}
}

// open returns the source of output i, and starts fetches of later ones. Outputs are opened in order,
// and each is closed before the next is opened.
func (a *readAhead) open(ctx context.Context, i int, status MapStatus) source {
	a.reserve(ctx, i+1)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.next = max(a.next, i+1)
	a.startFetches(ctx)
	if len(a.queue) > 0 && a.queue[0].output == i {
		return a.queue[0]
	}
	return a.fetcher.stream(ctx, status, a.fetcher.from)
}

// reserve gets a buffer for the outputs from first on, if there is none and the pool allows it.
func (a *readAhead) reserve(ctx context.Context, first int) {
	a.mu.Lock()
	has := a.buffer != nil
	a.mu.Unlock()
	if has || first >= len(a.outputs) {
		return
	}
	// It never needs more than room for a full queue, and for a gap where the ring wraps.
	needed := int64(min(callsAtOnce, len(a.outputs)-first+1)) * a.largest
	size := min(needed, a.account.Usage().Share/bufferShare, maxBuffer)
	if !fits(a.fetcher.size(a.outputs[first]), size) || a.account.Reserve(ctx, size) != nil {
		return
	}
	buffer := make([]byte, size)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.buffer = buffer
}

// fits reports whether an output leaves room in a buffer for another, so that their fetches overlap.
func fits(size, buffer int64) bool { return size <= buffer/2 }

// startFetches starts as many as there is room for. It leaves one call for an output that is streamed.
func (a *readAhead) startFetches(ctx context.Context) {
	for ; a.buffer != nil && a.next < len(a.outputs) && len(a.queue) < callsAtOnce-1; a.next++ {
		size := a.fetcher.size(a.outputs[a.next])
		if !fits(size, int64(len(a.buffer))) {
			continue
		}
		start, found := a.findRoom(int(size))
		if !found {
			return
		}
		a.queue = append(a.queue, a.startFetch(ctx, a.next, start, int(size)))
	}
}

// findRoom returns where size bytes can follow the newest prefetch without reaching the oldest.
func (a *readAhead) findRoom(size int) (start int, found bool) {
	if len(a.queue) == 0 {
		return 0, true
	}
	oldest, newest := a.queue[0], a.queue[len(a.queue)-1]
	end := newest.start + newest.size
	switch {
	case end <= oldest.start: // the ring has wrapped
		return end, end+size <= oldest.start
	case end+size <= len(a.buffer):
		return end, true
	default:
		return 0, size <= oldest.start
	}
}

func (a *readAhead) startFetch(ctx context.Context, output, start, size int) *prefetch {
	status, data := a.outputs[output], a.buffer[start:start+size:start+size]
	p := &prefetch{ahead: a, output: output, start: start, size: size, data: data, done: make(chan struct{})}
	p.offset = status.size(0, a.fetcher.from)
	fetchCtx, cancel := context.WithCancel(ctx)
	p.cancel = cancel
	goCall(&a.running, func() (err error) {
		stored := a.fetcher.stream(fetchCtx, status, a.fetcher.from)
		defer stored.close()
		p.fetched, err = io.ReadFull(stored, data)
		return err
	}, func(err error) {
		cancel()
		p.err = err
		close(p.done)
	})
	return p
}

// spill returns the buffer to the pool. What was in it is fetched again.
func (a *readAhead) spill() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.buffer == nil {
		return
	}
	for _, p := range a.queue {
		p.cancel()
		p.data = nil
	}
	a.account.Release(int64(len(a.buffer)))
	a.buffer, a.queue, a.next = nil, nil, 0
}

// stop returns once no fetch is under way.
func (a *readAhead) stop() {
	a.spill()
	a.running.Wait()
}

func (p *prefetch) await() error {
	<-p.done
	p.ahead.mu.Lock()
	defer p.ahead.mu.Unlock()
	if p.data != nil && p.fetched == 0 && p.err != io.EOF { // the decoder reports an early end as damage
		return p.err
	}
	return nil
}

func (p *prefetch) remote() bool { return false }

// ReadAt gives what was fetched and then the fetch's error, as a stream would.
func (p *prefetch) ReadAt(into []byte, offset int64) (int, error) {
	p.ahead.mu.Lock()
	defer p.ahead.mu.Unlock()
	if p.data == nil {
		return 0, errGivenUp
	}
	n := copy(into, p.data[min(int(offset-p.offset), p.fetched):p.fetched])
	if n < len(into) {
		return n, cmp.Or(p.err, io.EOF)
	}
	return n, nil
}

// close frees the prefetch's room.
func (p *prefetch) close() {
	p.ahead.mu.Lock()
	defer p.ahead.mu.Unlock()
	if p.data != nil {
		p.ahead.queue = slices.Delete(p.ahead.queue, 0, 1)
	}
}
