package shuffle

import (
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/crew"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/partfile"
)

// bypassSink sorts nothing: it concatenates the partitions' temporary files.
type bypassSink struct {
	partitionFiles
	writer *store.Writer
	sync   bool
}

func (h *Handle[K, V, C]) newBypass(ctx context.Context) (_ sink, _ addFunc[V], err error) {
	m := h.shuffle.manager
	s := &bypassSink{sync: m.opts.Sync}
	s.create, s.maxDisk = func() (*sys.File, error) { return sys.CreateScratch(m.opts.TempDir) }, m.opts.MaxDisk
	size := store.PlanWriter(m.format().Codec, 0, 1) // the smallest, since it does little but copy
	if err := s.open(ctx, m, h.Tracker().partitions, size.Memory()); err != nil {
		return nil, nil, err
	}
	if s.writer, err = store.NewWriter(ctx, s.account, crew.New(1), size); err != nil {
		s.Close()
		return nil, nil, err
	}
	return s, serializing(h.plan.values, s.Add), nil
}

func (s *bypassSink) WriteOutput(ctx context.Context, w io.Writer) (partfile.Index, error) {
	index, err := store.WriteData(ctx, s.writer, s.layout, w, s.concatenate)
	return partfile.Index(index), err
}

func (s *bypassSink) Commit(ctx context.Context, prefix string) (partfile.Index, error) {
	index, err := store.Commit(ctx, s.writer, s.layout, store.Target{Prefix: prefix, Sync: s.sync}, s.concatenate)
	return partfile.Index(index), err
}

func (s *bypassSink) concatenate() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.err
	for i := 0; i < len(s.partitions) && err == nil; i++ {
		p := &s.partitions[i]
		if p.file != nil {
			err = s.writer.Copy(p.file, p.stored)
		}
		if err == nil {
			err = s.writer.Frames(i, p.buffered)
		}
	}
	return err
}

func (s *bypassSink) Close() error {
	s.writer.Close()
	return s.partitionFiles.Close()
}
