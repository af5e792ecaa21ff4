package run

import (
	"context"

	"github.com/tungsort/tungsort/internal/store"
)

// An OutputWriter makes an output of encoded batches. Its files have no names until Commit.
type OutputWriter struct {
	target      store.Target
	publication store.Publication
	data        store.DataWriter
	indexer     *store.Indexer
	fences      *FenceWriter // nil unless the target is seekable
}

// NewOutputWriter creates the files. The writer must be closed.
func NewOutputWriter(ctx context.Context, to store.Target, layout store.Layout) (*OutputWriter, error) {
	w := &OutputWriter{
		target:      to,
		publication: store.Publication{Prefix: to.Prefix, Replace: to.Replace, Sync: to.Sync},
		indexer:     store.NewIndexer(layout),
	}
	if err := w.create(ctx, layout.Format); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *OutputWriter) create(ctx context.Context, format store.Format) (err error) {
	w.data.File, err = w.publication.Create(ctx, store.DataSuffix)
	if err != nil || !w.target.Seekable {
		return err
	}
	file, err := w.publication.Create(ctx, store.FencesSuffix)
	if err != nil {
		return err
	}
	w.fences, err = NewFenceWriter(file, format)
	return err
}

// Write appends a batch. It may overwrite the batch's frames.
func (w *OutputWriter) Write(ctx context.Context, b *store.Batch) error {
	w.indexer.Add(b)
	if w.fences != nil {
		if err := w.fences.Add(b, w.data.Size); err != nil {
			return err
		}
	}
	return w.data.Write(ctx, b)
}

// Size is the bytes of the data so far.
func (w *OutputWriter) Size() int64 { return w.data.Size }

// Commit publishes the output. Its keys, if it is seekable, are in the order of compare.
func (w *OutputWriter) Commit(ctx context.Context, compare Compare) (store.Index, error) {
	index := w.indexer.Finish()
	if w.fences != nil {
		if err := w.fences.Finish(&index, compare); err != nil {
			return store.Index{}, err
		}
	}
	if err := w.publication.Describe(ctx, &index, w.target.Meta); err != nil {
		return store.Index{}, err
	}
	if err := w.publication.Publish(ctx); err != nil {
		return store.Index{}, err
	}
	return index, nil
}

// Close closes the files, which deletes them unless they were committed.
func (w *OutputWriter) Close() { w.publication.Close() }
