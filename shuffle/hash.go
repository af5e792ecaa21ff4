package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// hashSink commits the partitions' files as they are, under an index that lists their sizes.
type hashSink struct {
	files    partitionFiles
	combined combinedRecords // nil unless the map side combines
	sync     bool
}

// combinedRecords is a base sorter of any type of combiner.
type combinedRecords interface {
	Records(context.Context) iter.Seq2[partfile.Record, error]
	Stats() unsafesort.Stats
	Close() error
}

func (h *Handle[K, V, C]) newHash(ctx context.Context) (sink, addFunc[V], error) {
	m := h.shuffle.manager
	s := &hashSink{sync: m.opts.Sync}
	s.files.create = func() (*sys.File, error) { return sys.CreatePending(m.folder.dir) }
	if err := s.files.open(ctx, m, h.Tracker().partitions, 0); err != nil {
		return nil, nil, err
	}
	if !h.plan.mapSide {
		return s, serializing(h.plan.values, s.files.Add), nil
	}
	sorter, add, err := h.newCombiningBase(ctx)
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	s.combined = sorter
	return s, add, nil
}

func (s *hashSink) WriteOutput(context.Context, io.Writer) (partfile.Index, error) {
	return partfile.Index{}, fmt.Errorf("the hash writer makes no single data file: %w", errors.ErrUnsupported)
}

// Commit takes a prefix that an OutputID has spelled.
func (s *hashSink) Commit(ctx context.Context, prefix string) (partfile.Index, error) {
	publication := store.Publication{Prefix: prefix, Sync: s.sync}
	defer publication.Close()
	if err := publication.Check(); err != nil {
		return partfile.Index{}, err
	}
	if s.combined != nil {
		for record, err := range s.combined.Records(ctx) {
			if err == nil {
				err = s.files.Add(record.Partition, record.Key, record.Value)
			}
			if err != nil {
				return partfile.Index{}, err
			}
		}
	}
	index, err := s.handOver(ctx, &publication)
	if err == nil {
		err = publication.Describe(&index, []byte(hashMeta))
	}
	if err == nil {
		err = publication.Publish(ctx)
	}
	return partfile.Index(index), err
}

// handOver completes the files, and makes them the publication's.
func (s *hashSink) handOver(ctx context.Context, to *store.Publication) (store.Index, error) {
	f := &s.files
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.flushAll(ctx); err != nil {
		return store.Index{}, err
	}
	index := store.NewIndex(f.layout.Partitions, f.layout.Checksum, f.layout.Keyed)
	for i := range f.partitions {
		if p := &f.partitions[i]; p.file != nil {
			path := strings.TrimSuffix(to.Prefix, "0") + strconv.Itoa(i)
			to.Files, to.Extra, p.file = append(to.Files, store.Pending{Path: path, File: p.file}), append(to.Extra, path), nil
			index.Add(p.stored)
		}
	}
	index.Finish()
	return index, nil
}

// Stats counts no spills of the files, which are the output itself.
func (s *hashSink) Stats() (stats unsafesort.Stats) {
	if s.combined != nil {
		stats = s.combined.Stats()
	}
	files := s.files.Stats()
	stats.PeakMemory, stats.SpillTime = stats.PeakMemory+files.PeakMemory, stats.SpillTime+files.SpillTime
	return stats
}

func (s *hashSink) Close() (err error) {
	if s.combined != nil {
		err = s.combined.Close()
	}
	return errors.Join(err, s.files.Close())
}
