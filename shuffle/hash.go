package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// hashSink commits the partitions' files as they are, under an index that lists their sizes.
type hashSink struct {
	files    ownedFiles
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
	config := m.config(h.Tracker().partitions)
	config.WritesOutput = true
	config.TempDir = m.directory.dir
	config.Disk = nil
	files, err := newPartitionFiles(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	s := &hashSink{files: files, sync: m.opts.Sync}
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
	index, err := s.files.set.AsCommit(ctx, prefix, func() (store.Index, error) { return s.commit(ctx, prefix) })
	return opaque.Wrap[partfile.Index](index), err
}

func (s *hashSink) commit(ctx context.Context, prefix string) (store.Index, error) {
	publication := store.Publication{Prefix: prefix, Sync: s.sync}
	defer publication.Close()
	if err := publication.Check(ctx); err != nil {
		return store.Index{}, err
	}
	if s.combined != nil {
		for record, err := range s.combined.Records(ctx) {
			if err == nil {
				err = s.files.Add(record.Partition, record.Key, record.Value)
			}
			if err != nil {
				return store.Index{}, err
			}
		}
	}
	var index store.Index
	err := s.files.set.InTurn(ctx, func() (err error) {
		index, err = s.handOver(ctx, &publication)
		return err
	})
	if err == nil {
		err = publication.Describe(ctx, &index, []byte(hashMeta))
	}
	if err == nil {
		err = publication.Publish(ctx)
	}
	return index, err
}

// handOver completes the files, and makes them the publication's.
func (s *hashSink) handOver(ctx context.Context, to *store.Publication) (store.Index, error) {
	f := s.files
	if err := f.set.CheckAdding(); err != nil {
		return store.Index{}, err
	}
	if err := f.Flush(ctx, 0, runset.ForBudget); err != nil {
		return store.Index{}, err
	}
	layout := f.set.Config.Layout()
	index := store.NewIndex(layout.Partitions, layout.Checksum, layout.Keyed)
	for i := range f.partitions {
		p := &f.partitions[i]
		if len(p.blocks) == 0 {
			continue
		}
		whole := p.blocks[0]
		join(&whole, p.blocks[1:]) // in one directory and without encryption, they all follow it
		file, err := whole.Data.Detach()
		if err != nil {
			return store.Index{}, err
		}
		path := strings.TrimSuffix(to.Prefix, "0") + strconv.Itoa(i)
		to.Files = append(to.Files, store.Pending{Path: path, File: file})
		to.Extra = append(to.Extra, path)
		index.Add(whole.Range)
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
	stats.PeakMemory += files.PeakMemory
	stats.SpillTime += files.SpillTime
	return stats
}

func (s *hashSink) Close() (err error) {
	if s.combined != nil {
		err = s.combined.Close()
	}
	return errors.Join(err, s.files.Close())
}
