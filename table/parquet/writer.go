package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/internal/slot"
	"github.com/tungsort/tungsort/table/internal/stream"
)

// A writerPlan says how row groups are put together.
type writerPlan struct {
	groupSize int // of a row group's values, before they are encoded
	groups    int // in memory at once, each of which a worker encodes
}

const (
	leastGroupSize, mostGroupSize = 1 << 10, 1 << 30
	// leastRowSize bounds the count of a group's rows, so that their offsets take at most a quarter of its size.
	leastRowSize = 32
)

func planWriter(opts table.WriteOptions) (p writerPlan, err error) {
	const leastDefault, mostDefault, mostGroups = 1 << 20, 128 << 20, 4 // Each group's compressor takes heap.
	size := cmp.Or(opts.RowGroupSize, min(max(opts.Memory/4, leastDefault), mostDefault))
	if _, known := codecsByName[opts.Compression]; !known && opts.Compression != "" {
		return p, fmt.Errorf("unknown compression %q: use none, snappy, gzip, brotli, zstd or lz4", opts.Compression)
	}
	if size < leastGroupSize || size > mostGroupSize {
		return p, errors.New("--row-group-size takes from 1KiB to 1GiB")
	}
	return writerPlan{int(size), max(min(opts.Workers, mostGroups, int(opts.Memory/(2*size))), 1)}, nil
}

// memory counts the rows, and beside them either their encoding or, if that goes straight out, one column's.
func (p writerPlan) memory() int64 {
	if p.groups == 1 {
		return int64(p.groupSize) * 3 / 2
	}
	return int64(p.groups) * int64(p.groupSize) * 2
}

// A writer gathers rows into groups, which workers encode side by side.
type writer struct {
	*layout
	writerPlan
	file      fileWriter
	codecs    []format.CompressionCodec // of each leaf
	leastSize int                       // that a row counts as
	all       []*groupEncoder
	pipeline  *stream.Pipeline[*groupEncoder]

	length, lengthBytes int // of the next row, as far as its uvarint has come
	lacking             int // bytes of the current group's last row
	err                 error
}

// NewWriter implements table.Encoder.
func (l *layout) NewWriter(out io.Writer, opts table.WriteOptions) (io.WriteCloser, error) {
	plan, err := planWriter(opts)
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(out, magic); err != nil {
		return nil, err
	}
	w := &writer{layout: l, writerPlan: plan, file: newFileWriter(out, l, opts)}
	for i, leaf := range l.leaves {
		codec, isGiven := codecsByName[opts.Compression]
		if !isGiven {
			codec = l.columns[i].codec
		}
		w.codecs = append(w.codecs, codec)
		if leaf.rep == 0 {
			w.leastSize += cmp.Or(leaf.cell.Size, 4)
		}
	}
	w.pipeline = stream.NewPipeline(plan.groups, func() *groupEncoder {
		w.all = append(w.all, &groupEncoder{writer: w})
		return w.all[len(w.all)-1]
	})
	return w, nil
}

// Write copies all that goes to one row group at once, with the rows' lengths.
func (w *writer) Write(p []byte) (int, error) {
	size := len(p)
	for len(p) > 0 && w.err == nil {
		g := w.pipeline.Current()
		if g.rows == nil {
			w.err = g.allocate(context.Background())
			continue
		}
		taken, full := w.take(g, p)
		g.rows, p = append(g.rows, p[:taken]...), p[taken:]
		if full {
			w.err = w.pipeline.Submit()
		}
	}
	return size - len(p), w.err
}

// take notes the rows that start in p, up to one that the group has no room for, and returns how much of p it needs.
func (w *writer) take(g *groupEncoder, p []byte) (taken int, full bool) {
	for taken = w.lacking; taken < len(p); {
		w.length |= int(p[taken]&slot.Short) << (7 * w.lengthBytes)
		if p[taken] > slot.Short {
			taken, w.lengthBytes = taken+1, w.lengthBytes+1
			continue
		}
		size := max(w.length, w.leastSize)
		if len(g.starts) > 0 && (size > w.groupSize-g.size || len(g.starts) == w.groupSize/leastRowSize) {
			w.lacking = 0
			return taken, true // The next group reads this byte again.
		}
		g.starts, g.size = append(g.starts, uint32(len(g.rows)+taken+1)), g.size+size
		taken, w.length, w.lengthBytes = taken+1+w.length, 0, 0
	}
	w.lacking = taken - len(p)
	return len(p), false
}

func (w *writer) Close() error {
	defer w.file.close()
	defer func() {
		w.pipeline.Stop()
		for _, g := range w.all {
			g.free()
		}
	}()
	if err := w.writeGroups(); err != nil {
		return err
	}
	return w.file.finish(w.codecs)
}

// Flush implements table.Flusher. It ends the row group, and measures the indexes and the footer by making them.
func (w *writer) Flush() (trailer int64, _ error) {
	if err := w.writeGroups(); err != nil {
		return 0, err
	}
	trial := w.file
	trial.out = io.Discard
	err := trial.finish(w.codecs)
	return trial.offset - w.file.offset, err
}

// writeGroups writes all rows so far.
func (w *writer) writeGroups() error {
	if w.err == nil && (w.lacking > 0 || w.lengthBytes > 0) {
		w.err = errors.New("parquet: the last row is cut off")
	}
	if w.err == nil && len(w.pipeline.Current().starts) > 0 {
		w.err = w.pipeline.Submit()
	}
	if w.err == nil {
		w.err = w.pipeline.Drain()
	}
	return w.err
}
