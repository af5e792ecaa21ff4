package merge

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tungsort/tungsort/internal/crew"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/pagealloc"
)

const (
	minBatch = 16 << 10
	maxBatch = 256 << 10
)

// Batch is merged records on the Go heap, so that none that a caller keeps points into a page.
type Batch struct {
	frames []byte
	spans  []span
	large  []byte // in place of frames, one that is larger than a batch
	keyed  bool
	err    error // follows the records
}

type span struct{ partition, start int32 }

// Each passes on a batch's records for as long as yield wants them, and returns how many it did.
func Each[R ~store.Record](b *Batch, yield func(R, error) bool) (count int64, more bool) {
	for i, s := range b.spans {
		frames := b.frames[s.start:]
		if i+1 < len(b.spans) {
			frames = b.frames[s.start:b.spans[i+1].start]
		} else if b.large != nil {
			frames = b.large
		}
		for len(frames) > 0 {
			size := serde.FrameSize(frames)
			key, value, ok := serde.Split(frames[:size], b.keyed)
			if !ok {
				yield(R{}, serde.ErrKeyLength)
				return count, false
			}
			if count++; !yield(R{int(s.partition), key, value}, nil) {
				return count, false
			}
			frames = frames[size:]
		}
	}
	return count, true
}

// Reading is a merge that hands out its records in batches. With several workers, it fills one batch
// while the caller is at the other.
type Reading struct {
	runs    *Runs
	opened  *opened
	cursor  *cursor
	frame   []byte // from the cursor, and too large for the previous batch
	large   []byte // reused, since garbage of this size would double the memory
	skip    int64
	size    int // of a batch
	batches [2]Batch
	filling int
	task    crew.Task
	started bool // task has been started, and not waited for
}

// Read starts to merge the runs and then resident, and leaves out the first skip records. Until the
// Reading is closed, r must not be used.
func (r *Runs) Read(ctx context.Context, resident Resident, skip int64) (_ *Reading, err error) {
	defer Since(&r.MergeTime, time.Now())
	defer errs.Recover(&err)
	g := &Reading{runs: r, skip: skip, size: minBatch}
	if g.opened, err = r.openAll(ctx, resident, 2*minBatch, false); err != nil {
		return nil, err
	}
	defer func() {
		if g.cursor == nil {
			g.Close()
		}
	}()
	// Larger batches cost fewer hand-overs between goroutines, and are worth it only for much data.
	if size := min(r.account.Usage().Peak/64, maxBatch); size > minBatch {
		extra := 2 * (size - minBatch)
		if err := r.account.Reserve(ctx, extra); err == nil {
			g.size, g.opened.heap = int(size), g.opened.heap+extra
		} else if !errors.Is(err, pagealloc.ErrRefused) {
			return nil, err
		}
	}
	c, err := newCursor(ctx, r.config.Order, g.opened.sources)
	if err != nil {
		return nil, err
	}
	g.cursor = c
	g.task.Run = func() {
		b := &g.batches[g.filling]
		b.err = errs.Goexit // in case fill does not return
		b.err = g.fill(b)
	}
	return g, nil
}

// Next returns a batch, which is valid until the next call, even past Close. Any error comes after
// the batch's records, and is io.EOF at the end. Next must not be called after one.
func (g *Reading) Next() (*Batch, error) {
	workers := g.runs.Crew
	if g.started {
		workers.Wait(&g.task)
	} else {
		g.task.Run()
	}
	b := &g.batches[g.filling]
	// Reading ahead of a large record would hold two of them.
	if g.started = workers.Workers() > 1 && b.err == nil && b.large == nil; g.started {
		g.filling = 1 - g.filling
		workers.Start(&g.task)
	}
	return b, b.err
}

func (g *Reading) fill(b *Batch) (err error) {
	defer Since(&g.runs.MergeTime, time.Now())
	defer errs.Recover(&err)
	if b.frames == nil {
		b.frames, b.keyed = make([]byte, 0, g.size-g.size/8), g.runs.config.Keyed
	}
	b.frames, b.spans, b.large = b.frames[:0], b.spans[:0], nil
	if err := context.Cause(g.cursor.ctx); err != nil {
		return err
	}
	for partition, skipped := -1, 0; len(b.spans) < g.size/64 && skipped < maxBatch; g.frame = nil {
		if g.frame == nil {
			if g.frame, err = g.cursor.next(); err != nil {
				return err
			}
		}
		if g.skip > 0 {
			g.skip, skipped = g.skip-1, skipped+len(g.frame)
			continue
		}
		fits := len(g.frame) <= cap(b.frames)-len(b.frames)
		if !fits && len(b.frames) > 0 {
			return nil
		}
		if partition != g.cursor.partition {
			partition = g.cursor.partition
			b.spans = append(b.spans, span{int32(partition), int32(len(b.frames))})
		}
		if !fits {
			g.large = append(g.large[:0], g.frame...)
			b.large, g.frame = g.large, nil
			return nil
		}
		b.frames = append(b.frames, g.frame...)
	}
	return nil
}

// Close gives the merge's memory back.
func (g *Reading) Close() {
	g.runs.Crew.Wait(&g.task)
	g.opened.close()
}

// All yields the records of the runs and then of resident, for an owner that nobody else disturbs.
func All[R ~store.Record](ctx context.Context, r *Runs, resident Resident, yield func(R, error) bool) {
	g, err := r.Read(ctx, resident, 0)
	if err == nil {
		defer g.Close()
	}
	for err == nil {
		var b *Batch
		b, err = g.Next()
		if _, more := Each(b, yield); !more {
			return
		}
	}
	if err != io.EOF {
		yield(R{}, err)
	}
}
