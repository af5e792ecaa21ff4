package merge

import (
	"context"
	"math"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// A Workspace is all the memory of one stream at a time.
type Workspace struct {
	plan.Merge
	account  *pagepool.Account
	memory   pagepool.Page
	batches  []Batch
	rest     []byte              // for gathering, and then the buffers
	encoders chan *serde.Encoder // those that are not in use
}

// NewWorkspace takes a workspace from account, until Close.
func NewWorkspace(ctx context.Context, account *pagepool.Account, m plan.Merge) (*Workspace, error) {
	if m.Mapped() > math.MaxInt {
		return nil, pagepool.ErrRefused
	}
	if err := account.Reserve(ctx, m.Heap); err != nil {
		return nil, err
	}
	memory, err := account.Take(ctx, int(m.Mapped()))
	if err != nil {
		account.Release(m.Heap)
		return nil, err
	}
	w := &Workspace{Merge: m, account: account, memory: memory, batches: make([]Batch, m.Batches), rest: memory.Bytes()[:m.Mapped()]}
	for i := range w.batches {
		w.batches[i].Batch = store.NewBatch(cut(&w.rest, m.Batch.Memory()), m.Batch)
	}
	if m.Batch.Codec != serde.None {
		w.encoders = make(chan *serde.Encoder, m.Encoders)
		for range m.Encoders {
			w.encoders <- new(serde.Encoder)
		}
	}
	return w, nil
}

// cut removes the first size bytes of memory, and returns them.
func cut(memory *[]byte, size int) []byte {
	first := (*memory)[:size:size]
	*memory = (*memory)[size:]
	return first
}

// Close releases the memory. A nil workspace has none.
func (w *Workspace) Close() {
	if w != nil {
		w.account.Free(w.memory)
		w.account.Release(w.Heap)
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
