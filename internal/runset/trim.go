package runset

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// Cutoff returns a key after which no record can be within the limit, or nil. Its bytes never change.
func (s *Set) Cutoff() *[]byte { return s.cutoff.Load() }

// lowerCutoff takes the last key within the limit, among some of the records. Only the one job at a time calls it.
func (s *Set) lowerCutoff(key []byte) {
	const longest = 4 << 10 // since the budget does not count it
	if known := s.cutoff.Load(); len(key) <= longest && (known == nil || bytes.Compare(key, *known) < 0) {
		s.cutoff.Store(new(bytes.Clone(key)))
	}
}

// trimAll trims each stretch of resident runs, from the last so that the others stay in their places.
func (s *Set) trimAll(v view) (done bool, err error) {
	for _, step := range slices.Backward(v.Stretches(plan.Trim)) {
		if done, err = s.trim(s.view(), step); !done {
			break
		}
	}
	return done, err
}

// trim merges resident runs into new pages, which hold only the records within the limit, and frees the old
// ones as it goes. If it stops early, as when memory is refused, the new pages hold the first records and
// the old ones hold the rest. No run is added meanwhile, since an adder waits for it in its turn, or adding has ended.
func (s *Set) trim(v view, step plan.Step) (done bool, err error) {
	job := s.mergeOf(v, step)
	job.BlockSize = serde.BlockSize
	space, err := s.spillWorkspace(v)
	if err != nil {
		return false, err
	}
	t := trimmer{floors: slices.Clone(job.Position.Offsets)}
	stream := merge.Open(s.Life, s.Workers, space, job)
	defer func() {
		stream.Close(false)
		t.writer.Finish()
		n := v.snapshot
		ranks := rankSpan{n.ranks[step.From].low, n.ranks[step.To-1].high}
		if done {
			free(job.Runs)
			n = n.replace(step.From, step.To, t.pages, 0, ranks)
		} else {
			n = n.raise(step.From, t.floors).replace(step.From, step.From, t.pages, 0, rankSpan{ranks.low, ranks.low})
		}
		n.trimmed = memoryOf(n.sizes)
		s.update(func() { s.snapshot = n })
	}()
	for _, err = stream.Start(); err == nil; {
		var batch *merge.Batch
		if batch, err = stream.Next(); err == nil {
			err = t.write(s.Life, s.Account, batch)
		}
		if err == nil {
			err = freeBefore(s.Life, job.Runs, t.floors)
		}
	}
	if err == io.EOF || err == pagepool.ErrRefused {
		return err == io.EOF, nil
	}
	return false, err
}

// A trimmer has the pages that hold the records before its floors.
type trimmer struct {
	pages   []run.Run
	floors  []int64
	writer  run.PageWriter
	written int
}

func (t *trimmer) write(ctx context.Context, account *pagepool.Account, batch *merge.Batch) error {
	if !t.writer.Fits(&batch.Batch) {
		memory, err := account.Take(ctx, plan.TrimmedPage(run.PageSizeFor(&batch.Batch), t.written))
		if err != nil {
			return err
		}
		t.writer.Finish()
		t.writer = run.PageWriter{Page: run.NewPage(account, memory)}
		t.pages = append(t.pages, t.writer.Page)
	}
	t.writer.Write(&batch.Batch)
	t.written = min(t.written+len(batch.Frames), plan.MaxPage)
	copy(t.floors, batch.End)
	return nil
}

func freeBefore(ctx context.Context, runs []run.Run, offsets []int64) error {
	for i, r := range runs {
		if owned, ok := r.(run.Owned); ok {
			if err := owned.FreeBefore(ctx, offsets[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
