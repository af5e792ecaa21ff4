package shuffle

import (
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/partfile"
)

// bypassSink sorts nothing: its set concatenates the partitions' temporary files and their buffers.
type bypassSink struct {
	ownedFiles
	sync bool
}

func (h *Handle[K, V, C]) newBypass(ctx context.Context) (sink, addFunc[V], error) {
	m := h.shuffle.manager
	config := m.config(h.Tracker().partitions)
	config.ReadOnce = m.storesOnce()
	onDisk := readingFiles(config.Layout().Codec) // as much again serves for buffers that are spilled late
	files, err := newPartitionFiles(ctx, config, onDisk, onDisk)
	if err != nil {
		return nil, nil, err
	}
	return bypassSink{files, m.opts.Sync}, serializing(h.plan.values, files.Add), nil
}

func (s bypassSink) WriteOutput(ctx context.Context, w io.Writer) (partfile.Index, error) {
	index, err := s.set.WriteData(ctx, w)
	return opaque.Wrap[partfile.Index](index), err
}

func (s bypassSink) Commit(ctx context.Context, prefix string) (partfile.Index, error) {
	index, err := s.set.Commit(ctx, store.Target{Prefix: prefix, Sync: s.sync})
	return opaque.Wrap[partfile.Index](index), err
}
