package runset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

func (s *Set) outputJob() merge.Job {
	return merge.Job{Order: s.readOrder(), To: merge.End, Format: s.Config.Layout().Format, BlockSize: serde.BlockSize}
}

// Commit merges the runs into an output, and publishes it.
func (s *Set) Commit(ctx context.Context, to store.Target) (store.Index, error) {
	return s.AsCommit(ctx, to.Prefix, func() (store.Index, error) { return s.commit(ctx, to) })
}

// AsCommit calls write, which makes an output, and reports that as a commit.
//
// Its error tells the truth about the output. It matches fs.ErrExist only for a name in use, and an observer
// that panics after a success is left for later calls and Close to report.
func (s *Set) AsCommit(ctx context.Context, prefix string, write func() (store.Index, error)) (index store.Index, _ error) {
	event := Event{Kind: commitEvent, Cause: forCaller, Start: time.Now(), Path: prefix}
	index, event.Err = write()
	if event.Err == nil {
		event.Bytes = index.Total()
	}
	s.note(ctx, event)
	var panicked error
	s.Report(&panicked)
	if event.Err == nil && panicked != nil {
		s.update(func() { s.unreported = errors.Join(s.unreported, panicked) })
	}
	return index, errs.OnlyOwn(event.Err, fs.ErrExist)
}

func (s *Set) commit(ctx context.Context, to store.Target) (store.Index, error) {
	job := s.outputJob()
	job.Tails = true
	if to.Seekable {
		if !s.Config.ByKey {
			return store.Index{}, fmt.Errorf("%w: the option Seekable needs an order of keys, and %w", errs.ErrNotSeekable, errNoKeyOrder)
		}
		job.BlockSize = run.SeekableBlock(job.Format.Codec)
	}
	r := s.newReader(ctx, job)
	defer r.close()
	if err := r.finishSet(); err != nil {
		return store.Index{}, err
	}
	if err := to.Check(r.ctx); err != nil { // before any pass is made for nothing
		return store.Index{}, err
	}
	if err := r.step(func() error { return nil }); err != nil { // before any file is made
		return store.Index{}, err
	}
	return r.commit(to)
}

func (r *reader) commit(to store.Target) (store.Index, error) {
	s := r.set
	output, err := run.NewOutputWriter(r.ctx, to, s.Config.Layout())
	if err != nil {
		return store.Index{}, err
	}
	defer output.Close()
	s.bytesOut.Store(0)
	// writeBlocks stops at the end of a block, since a reader can go on only from there.
	writeBlocks := func() error {
		defer Since(&s.mergeTime, time.Now())
		for open := true; open; open = r.merge.batch.Open() {
			if err := r.nextBatch(); err != nil {
				return err
			}
			if err := output.Write(r.ctx, &r.merge.batch.Batch); err != nil {
				return err
			}
			r.passBatch()
			s.bytesOut.Store(output.Size())
		}
		return nil
	}
	for err == nil {
		err = r.step(writeBlocks)
	}
	if err != io.EOF {
		return store.Index{}, err
	}
	r.suspend() // publishing may wait for another process
	return output.Commit(r.ctx, r.job.Compare)
}

// WriteData writes to dst what Commit writes to an output's data file. It copies the bytes to the heap
// first, so that the set can be spilled or closed while dst keeps it waiting.
func (s *Set) WriteData(ctx context.Context, dst io.Writer) (store.Index, error) {
	return s.AsCommit(ctx, "", func() (store.Index, error) { return s.writeData(ctx, dst) })
}

func (s *Set) writeData(ctx context.Context, dst io.Writer) (store.Index, error) {
	r := s.newReader(ctx, s.outputJob())
	defer r.close()
	indexer := store.NewIndexer(s.Config.Layout())
	var chunk []byte
	// copyBlocks stops at the end of a block, since a reader can go on only from there.
	copyBlocks := func() error {
		for {
			span, err := r.nextSpan()
			if err != nil {
				return err
			}
			indexer.AddSpan(span)
			chunk = append(chunk, r.merge.batch.Stored[span.StoredStart:span.StoredEnd]...)
			if span.Last && len(chunk) >= r.job.BlockSize/4 {
				return nil
			}
		}
	}
	for written := int64(0); ; chunk = chunk[:0] {
		end := r.step(copyBlocks)
		if end != nil && end != io.EOF {
			return store.Index{}, end
		}
		if err := write(dst, chunk); err != nil {
			return store.Index{}, err
		}
		written += int64(len(chunk))
		s.bytesOut.Store(written)
		if end == io.EOF {
			return indexer.Finish(), nil
		}
	}
}

func write(dst io.Writer, p []byte) (err error) {
	if len(p) == 0 {
		return nil
	}
	defer errs.Recover(&err)
	n, err := dst.Write(p)
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return errs.Foreign(err)
}
