package merge

import (
	"context"
	"math/bits"
	"os"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

const (
	// MinBatch is the smallest size of a batch.
	MinBatch = 16 << 10
	// cachedBatch stays in a core's own cache between being filled and being written.
	cachedBatch = 256 << 10
	// pieceBatch is large enough that entering every run once for each batch costs little.
	pieceBatch = 2 << 20
	// minSharedBatch is the smallest that is worth handing to another goroutine.
	minSharedBatch = 32 << 10
)

// A Plan is the size of a Workspace.
type Plan struct {
	Batch    store.BatchSize
	Batches  int
	Encoders int
	Heap     int // what its user takes besides, such as SourceMemory for pages
}

// SmallPlan has one batch of that size, so its stream runs on the reader's goroutine.
func SmallPlan(codec serde.Codec, batch int) Plan {
	return Plan{Batch: store.BatchSize{Frames: batch, Codec: codec}, Batches: 1, Encoders: 1}
}

// PlanFor sizes a workspace to about that many bytes.
func PlanFor(codec serde.Codec, byKey bool, memory int64, workers int) Plan {
	plan := SmallPlan(codec, MinBatch)
	perByte := int64(plan.Batch.Memory() / MinBatch)
	largest := int64(cachedBatch)
	if workers > 1 {
		// One batch is with the reader and one is ready for it, while each worker fills another.
		plan.Batches = int(max(1, min(memory/perByte/minSharedBatch, int64(workers)+2)))
		plan.Encoders = int(max(1, min(memory/int64(codec.EncoderMemory()+1), int64(min(workers, plan.Batches)))))
		if byKey {
			largest = pieceBatch
		}
	}
	size := min(max(memory/perByte/int64(plan.Batches), MinBatch), largest)
	plan.Batch.Frames = 1 << (bits.Len64(uint64(size)) - 1)
	return plan
}

// Memory is the most that the workspace takes from an account.
func (p Plan) Memory() int64 { return int64(p.mapped()+os.Getpagesize()) + p.heap() }

func (p Plan) mapped() int { return p.Batches * p.Batch.Memory() }

func (p Plan) heap() int64 {
	return int64(p.Encoders)*int64(p.Batch.Codec.EncoderMemory()) + int64(p.Heap)
}

// A Workspace is the batches and encoders of one stream at a time. With one, a merge of pages takes no
// more memory.
type Workspace struct {
	Plan
	account  *pagepool.Account
	memory   pagepool.Page
	batches  []Batch
	encoders chan *serde.Encoder // those that are not in use
}

// NewWorkspace takes a workspace from account, until Close.
func NewWorkspace(ctx context.Context, account *pagepool.Account, plan Plan) (*Workspace, error) {
	memory, err := takeBoth(ctx, account, plan.mapped(), plan.heap())
	if err != nil {
		return nil, err
	}
	w := &Workspace{
		Plan: plan, account: account, memory: memory,
		batches: make([]Batch, plan.Batches), encoders: make(chan *serde.Encoder, plan.Encoders),
	}
	for i := range w.batches {
		w.batches[i].Batch = store.NewBatch(memory.Bytes()[i*plan.Batch.Memory():], plan.Batch)
	}
	for range plan.Encoders {
		w.encoders <- new(serde.Encoder)
	}
	return w, nil
}

// takeBoth takes a page, unless its size is 0, and reserves heap. It does both or neither.
func takeBoth(ctx context.Context, account *pagepool.Account, mapped int, heap int64) (page pagepool.Page, err error) {
	if err := account.Reserve(ctx, heap); err != nil || mapped == 0 {
		return page, err
	}
	page, err = account.Take(ctx, mapped)
	if err != nil {
		account.Release(heap)
	}
	return page, err
}

// Close gives the memory back. A nil workspace has none.
func (w *Workspace) Close() {
	if w != nil {
		w.account.Free(w.memory)
		w.account.Release(w.heap())
	}
}

func (w *Workspace) encode(b *store.Batch, format store.Format) {
	if format.Codec == serde.None {
		b.Encode(format, nil)
		return
	}
	encoder := <-w.encoders
	defer func() { w.encoders <- encoder }()
	b.Encode(format, encoder)
}

// WriteFrames passes whole frames to write as one encoded block. They must be no larger than a batch.
func (w *Workspace) WriteFrames(partition int, frames []byte, format store.Format, write func(*store.Batch) error) error {
	b := &w.batches[0].Batch
	b.Reset(w.Batch.Frames)
	b.Borrow(partition, frames)
	w.encode(b, format)
	return write(b)
}

// WriteRecord passes one record of any size to write, in encoded batches, without holding a copy of it.
func (w *Workspace) WriteRecord(ctx context.Context, partition int, record serde.Record, format store.Format, write func(*store.Batch) error) error {
	b := &w.batches[0].Batch
	b.Reset(w.Batch.Frames)
	return b.AddRecord(partition, record, func() error {
		if err := errs.Cause(ctx); err != nil {
			return err
		}
		w.encode(b, format)
		return write(b)
	})
}
