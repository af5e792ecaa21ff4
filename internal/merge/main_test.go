package merge

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/internal/workers"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// These are smaller than the planner's sizes, so that little data makes many blocks, batches and ranges.
const (
	blockSize = 1 << 10
	rangeSize = 8 << 10
	batchSize = 16 << 10
)

func appendFrame(dst []byte, r Record) []byte {
	return serde.Record{Key: r.Key, Value: r.Value, Keyed: true}.AppendFrame(dst)
}

func sizeOf(records []Record) (size int) {
	var frame []byte
	for _, r := range records {
		frame = appendFrame(frame[:0], r)
		size += len(frame)
	}
	return size
}

// model is what a merge of those runs should give.
func model(o Order, runs ...[]Record) (merged []Record) {
	compare := func(a, b Record) int {
		if a.Partition != b.Partition || !o.ByKey {
			return a.Partition - b.Partition
		}
		return o.Compare.Keys(a.Key, b.Key)
	}
	kept := map[string]int64{}
	count := func(r Record) int64 {
		group := strconv.Itoa(r.Partition)
		if o.Prefix != nil {
			group += " " + string(o.Prefix.of(r.Key))
		}
		kept[group]++
		return kept[group]
	}
	for _, r := range slices.SortedStableFunc(slices.Values(slices.Concat(runs...)), compare) {
		if last := len(merged) - 1; o.Combine != nil && last >= 0 && compare(merged[last], r) == 0 {
			merged[last].Value, _ = o.Combine(nil, r.Key, merged[last].Value, r.Value)
		} else if o.Limit == 0 || count(r) <= o.Limit {
			merged = append(merged, r)
		}
	}
	return merged
}

func checkRecords(t *testing.T, got, want []Record) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if g, w := got[i], want[i]; g.Partition != w.Partition || string(g.Key) != string(w.Key) || string(g.Value) != string(w.Value) {
			t.Fatalf("record %d is %d %q %.40q, want %d %q %.40q", i, g.Partition, g.Key, g.Value, w.Partition, w.Key, w.Value)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d records, want %d", len(got), len(want))
	}
}

func newPage(records []Record) *run.Page {
	size := sizeOf(records)
	p := run.NewHeapPage(nil, run.PageSize(size+run.RangeSize*len(records)))
	p.LayOut(size)
	frames := p.Frames[:0]
	for i, r := range records {
		frames = appendFrame(frames, r)
		if i == len(records)-1 || records[i+1].Partition != r.Partition {
			p.EndRange(r.Partition, len(frames))
		}
	}
	p.SealFrames()
	return p
}

// A fixture has the memory and disk for merges, and fails its test if they leak.
type fixture struct {
	t       *testing.T
	ctx     context.Context
	account *pagepool.Account
	disk    *disk.Space
	files   disk.Files
}

func newFixture(ctx context.Context, t *testing.T) *fixture {
	ctx, checkLeaks := testkit.LeaksUnder(ctx, t)
	pool, err := pagepool.New(64 << 20)
	testkit.Must(t, err)
	account, err := pool.Open(ctx, pagepool.AccountOptions{})
	testkit.Must(t, err)
	f := &fixture{t: t, ctx: ctx, account: account, disk: disk.Private(t.TempDir()).Open(ctx, 0)}
	t.Cleanup(func() {
		if used := account.Usage().Used; used != 0 {
			t.Errorf("the account still has %d bytes", used)
		}
		account.Close()
		testkit.Must(t, cmp.Or(f.disk.Close(), pool.Close()))
		checkLeaks()
	})
	return f
}

// stream merges a job on that many workers, and calls visit with each batch.
func (f *fixture) stream(ctx context.Context, job Job, workerCount int, visit func(*Stream, *Batch) error) error {
	// Frames larger than a batch are put together on the heap. Heap is set only so that a leak of it shows.
	m := plan.Merge{Batches: 1, Encoders: workerCount, Gather: batchSize, Record: batchSize, Buffers: batchSize, Heap: 1}
	m.Batch = store.BatchSize{Frames: batchSize, Codec: job.Format.Codec.Or(serde.None)}
	if workerCount > 1 || job.RangeSize > 0 {
		m.Batches = workerCount + 2
	}
	for _, r := range job.Runs {
		m.Buffers += int64(r.Info().Buffer + plan.Room(r.Info(), m.Record))
	}
	space, err := NewWorkspace(f.ctx, f.account, m)
	testkit.Must(f.t, err)
	defer space.Close()

	job.BlockSize = blockSize
	pool := workers.New(workerCount, func() {})
	s := Open(ctx, pool, space, job)
	_, err = s.Start()
	for err == nil {
		var b *Batch
		if b, err = s.Next(); err == nil {
			err = visit(s, b)
		}
	}
	s.Close(true)
	for i := range s.slots {
		if !pool.Done(&s.slots[i].fill) {
			f.t.Error("a task has outlived its stream")
		}
	}
	return unlessEOF(err)
}

// appendSpan copies the records, since a batch is valid only until the next one.
func appendSpan(records []Record, b *Batch, span store.Span) []Record {
	for frames := slices.Clone(b.Frames[span.Start:span.End]); len(frames) > 0; frames = frames[serde.FrameSize(frames):] {
		key, value, _ := serde.SplitKeyed(serde.FirstFrame(frames))
		records = append(records, Record{Partition: int(span.Partition), Key: key, Value: value})
	}
	return records
}

// read returns the records of a job that is not encoded, up to any error.
func (f *fixture) read(ctx context.Context, job Job, workerCount int) (records []Record, err error) {
	err = f.stream(ctx, job, workerCount, func(_ *Stream, b *Batch) error {
		for _, span := range b.Spans {
			records = appendSpan(records, b, span)
		}
		return nil
	})
	return records, err
}

func (f *fixture) mustRead(job Job, workerCount int) []Record {
	records, err := f.read(f.ctx, job, workerCount)
	testkit.Must(f.t, err)
	return records
}

// spill merges a job into an extent.
func (f *fixture) spill(job Job, workerCount int, codec serde.Codec) (extent *run.Extent) {
	job.Format = store.Format{Codec: codec}
	largest := 0
	for _, r := range job.Runs {
		largest = max(largest, r.Info().Largest)
	}
	testkit.Must(f.t, f.disk.WriteRun(&f.files, func(file *disk.File) (err error) {
		w := run.NewExtentWriter(file, job.Format, job.ByKey)
		w.NoteBlockSize(blockSize)
		testkit.Must(f.t, f.stream(f.ctx, job, workerCount, func(s *Stream, b *Batch) error {
			largest = max(largest, b.Largest)
			write, err := w.Reserve(&b.Batch)
			return cmp.Or(err, s.Write(write, true))
		}))
		extent, err = w.Finish(largest)
		return err
	}))
	return extent
}

// job sorts each input into a run, and returns their merge with what it should give. The runs take turns at
// being a page, a plain extent and a compressed one.
func (f *fixture) job(o Order, inputs [][]Record) (_ Job, want []Record) {
	job, plain := Job{Order: o, To: End}, Order{ByKey: o.ByKey, Compare: o.Compare}
	sorted := make([][]Record, len(inputs))
	for i, records := range inputs {
		sorted[i] = model(plain, records)
		var r run.Run = newPage(sorted[i])
		if kind := (i + len(inputs)) % 3; kind > 0 && len(records) > 0 {
			r = f.spill(Job{Order: plain, Runs: []run.Run{r}, To: End}, 1, []serde.Codec{serde.None, serde.LZ4}[kind-1])
		}
		job.Runs = append(job.Runs, r)
	}
	return job, model(o, sorted...)
}
