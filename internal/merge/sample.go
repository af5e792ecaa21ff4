package merge

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"iter"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// This file finds the keys at which to cut a merge. A sample is a key and the bytes up to the next sample
// of its run. The samples of several runs are merged as their records would be.

// sampleFences returns a cursor over the fences of a job, about stride bytes apart in each run.
func sampleFences(ctx context.Context, job Job, stride int64) (*Cursor, error) {
	runs := make([]run.Run, len(job.Runs))
	for i, r := range job.Runs {
		var buffer []byte
		if r.Info().Buffer > 0 {
			buffer = make([]byte, run.NodeSize)
		}
		// With one stride for all, runs of like keys would have their samples at the same keys.
		own := stride/2 + stride/int64(len(runs))*int64(i)
		walk, err := r.(run.Fenced).Fences(ctx, job.span(i), own, buffer)
		if err != nil {
			return nil, err
		}
		runs[i] = &fenceRun{walk: walk}
	}
	c := NewCursor(runs, true, nil, 0)
	return c, c.Seek(ctx, Job{Order: Order{ByKey: true, Compare: job.Compare}, To: job.To})
}

// A fenceRun has a record for each sample, whose value is its bytes. It is its own only source.
type fenceRun struct {
	generated
	walk      run.FenceWalk
	next      *run.Fence // has been walked to, and not returned
	partition int
	frame     []byte
}

func (r *fenceRun) NewSource([]byte) run.Source { return r }
func (r *fenceRun) Open(reader *serde.Reader)   { reader.ResetAs(serde.None, r, 0) }

func (r *fenceRun) peek() (err error) {
	if r.next == nil {
		r.next, err = r.walk()
	}
	return err
}

func (r *fenceRun) Next() (int, error) {
	if err := r.peek(); err != nil {
		return 0, err
	}
	r.partition = r.next.Partition
	return r.partition, nil
}

// NextChunk implements serde.Chunks.
func (r *fenceRun) NextChunk() ([]byte, error) {
	if err := r.peek(); err != nil {
		return nil, err
	}
	if r.next.Partition != r.partition {
		return nil, io.EOF
	}
	var bytes [8]byte
	binary.BigEndian.PutUint64(bytes[:], uint64(r.next.Raw))
	r.frame = serde.Record{Key: r.next.Key, Value: bytes[:], Keyed: true}.AppendFrame(r.frame[:0])
	r.next = nil
	return r.frame, nil
}

// A cutter is given samples in order, and says at which of them a range starts. One key is never cut, and nor
// are the keys of one prefix, so each range can apply their limit alone.
type cutter struct {
	compare      run.Compare
	prefix       PrefixFunc
	previous     run.Bound
	passed, size int64 // bytes in all, and since the latest cut
}

// cuts takes a sample, and reports whether it is the first after a range of at least that size.
func (c *cutter) cuts(partition int, key []byte, bytes, size int64) bool {
	cut := c.size >= max(size, 1) && (partition != c.previous.Partition || c.compare.Keys(c.previous.Key, key) != 0)
	if cut {
		c.size = 0
	}
	c.size += bytes
	c.passed += bytes
	c.previous = run.Bound{Partition: partition, Key: append(c.previous.Key[:0], key...)}
	return cut
}

func (c *cutter) bound() run.Bound {
	return run.Bound{Partition: c.previous.Partition, Key: append([]byte{}, c.previous.Key...)}
}

// next returns the end of a range of that size, or io.EOF if the samples end first.
func (c *cutter) next(samples *Cursor, size int64) (run.Bound, error) {
	for {
		frame, err := samples.Next()
		if err != nil {
			return run.Bound{}, err
		}
		key, bytes, _ := serde.SplitKeyed(frame)
		if c.cuts(samples.partition, c.prefix.of(key), int64(binary.BigEndian.Uint64(bytes)), size) {
			return c.bound(), nil
		}
	}
}

// evenSize is the size of the next range, when count of the n have been cut. A frequent key may have taken
// several shares, so the rest is shared out anew.
func (c *cutter) evenSize(total int64, n, count int) int64 {
	return (total - c.passed + c.size) / int64(n-count)
}

// CheckSplit refuses a count of ranges that means nothing.
func CheckSplit(n int) error {
	if n < 1 {
		return fmt.Errorf("cannot split into %d ranges", n)
	}
	return nil
}

// SplitAtFences returns at most n-1 bounds that cut a job into ranges of about equal bytes. It reports false if
// the fences are too far apart for that, or do not hold whole keys. It measures the job if its size is negative.
func SplitAtFences(ctx context.Context, job Job, size int64, n int) (bounds []run.Bound, ok bool, err error) {
	defer errs.Contain(&err)
	blur := int64(1) // by how much the fences may misplace a key
	for _, r := range job.Runs {
		if r.Info().LongKeys || n == 1 {
			return nil, n == 1, nil
		}
		blur += int64(r.Info().Grain)
	}
	if size < 0 {
		if size, err = measure(ctx, job); err != nil {
			return nil, false, err
		}
	}
	share := size / int64(n)
	if share < 16*blur {
		return nil, false, nil
	}
	c := cutter{compare: job.Compare}
	samples, err := sampleFences(ctx, job, share/32/int64(max(len(job.Runs), 16)))
	for err == nil && len(bounds) < n-1 {
		var bound run.Bound
		if bound, err = c.next(samples, c.evenSize(size, n, len(bounds))); err == nil {
			bounds = append(bounds, bound)
			err = errs.Cause(ctx)
		}
	}
	return bounds, true, unlessEOF(err)
}

func measure(ctx context.Context, job Job) (int64, error) {
	c := cutter{compare: job.Compare}
	samples, err := sampleFences(ctx, job, 1<<61)
	if err == nil {
		_, err = c.next(samples, 1<<62)
	}
	return c.passed, unlessEOF(err)
}

// SplitAtRecords is like SplitAtFences, but takes every record as a sample. It reads them twice.
func SplitAtRecords(compare run.Compare, records iter.Seq2[Record, error], n int) (bounds []run.Bound, err error) {
	defer errs.Contain(&err)
	frameSize := func(r Record) int64 { return int64(serde.HeaderSize + 1 + len(r.Key) + len(r.Value)) }
	var total int64
	for r, err := range records {
		if err != nil {
			return nil, err
		}
		total += frameSize(r)
	}
	c := cutter{compare: compare}
	for r, err := range records {
		if err != nil || len(bounds) == n-1 {
			return bounds, err
		}
		if c.cuts(r.Partition, r.Key, frameSize(r), c.evenSize(total, n, len(bounds))) {
			bounds = append(bounds, c.bound())
		}
	}
	return bounds, nil
}

// Keys returns the keys of bounds in one partition.
func Keys(bounds []run.Bound) (keys [][]byte) {
	for _, bound := range bounds {
		keys = append(keys, bound.Key)
	}
	return keys
}
