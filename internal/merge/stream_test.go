package merge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
)

// A shape describes random inputs. Of their records, the share hot has one key, and the share large is
// larger than a block, and often than a batch.
type shape struct {
	runs, records, partitions, keys int
	prefix                          string
	hot, large                      float64
}

// generate starts each value with its run and place, so that a tie in the wrong order shows.
func (s shape) generate(random *rand.Rand) [][]Record {
	inputs := make([][]Record, s.runs)
	for i := range inputs {
		for j := range s.records {
			key, padding := random.IntN(s.keys), random.IntN(100)
			r := Record{Partition: 2 * random.IntN(s.partitions)}
			if random.Float64() < s.hot {
				key, r.Partition = s.keys/2, 0
			}
			if random.Float64() < s.large {
				padding = blockSize << random.IntN(6)
			}
			if key > 0 { // the first key is empty
				r.Key = strconv.AppendInt([]byte(s.prefix), int64(key), 10)
			}
			r.Value = append(fmt.Appendf(nil, "%d.%d;", i, j), make([]byte, padding)...)
			inputs[i] = append(inputs[i], r)
		}
	}
	return inputs
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// descendingTens ignores a key's last byte, so keys that differ can tie.
func descendingTens(a, b []byte) int {
	return bytes.Compare(b[:max(len(b)-1, 0)], a[:max(len(a)-1, 0)])
}

func concatenate(dst, _, older, newer []byte) ([]byte, error) {
	return append(append(dst, older...), newer...), nil
}

// forRandomJobs calls test with each job unsplit, and again split if it can be.
func forRandomJobs(t *testing.T, count int, limits []int64, test func(*fixture, *rand.Rand, Job, []Record)) {
	for i := range count {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			random := testkit.Rand(uint64(i))
			o := Order{ByKey: i%5 > 0, Limit: pick(random, limits...)}
			if o.ByKey {
				o.Compare, o.Combine = pick(random, nil, descendingTens), pick(random, nil, nil, concatenate)
			}
			s := shape{
				runs: 1 + random.IntN(7), records: pick(random, 1, 100, 300, 400), partitions: pick(random, 1, 1, 3, 200),
				keys: pick[int](random, 5, 300, 1e9), prefix: pick(random, "", "a shared prefix "),
				hot: pick(random, 0, 0.6), large: pick(random, 0, 0.01),
			}
			if o.ByKey && o.Compare == nil && o.Limit > 0 && i%4 > 0 {
				o.Prefix = func(key []byte) int { return min(len(key), len(s.prefix)+i%4-1) }
			}
			t.Logf("%+v %+v", s, o)
			f := newFixture(t.Context(), t)
			job, want := f.job(o, slices.Insert(s.generate(random), random.IntN(s.runs), nil))
			test(f, random, job, want)
			if o.ByKey && (o.Limit == 0 || o.Prefix != nil) {
				job.RangeSize = pick[int64](random, rangeSize/8, rangeSize, 4*rangeSize)
				t.Logf("split at %d bytes", job.RangeSize)
				test(f, random, job, want)
			}
		})
	}
}

func TestStreamMatchesAStableSort(t *testing.T) {
	forRandomJobs(t, testkit.Size(60, 20), []int64{0, 0, 0, 1, 3, 40}, func(f *fixture, random *rand.Rand, job Job, want []Record) {
		checkRecords(f.t, f.mustRead(job, 1+random.IntN(8)), want)

		extent := f.spill(job, 1+random.IntN(8), pick(random, serde.None, serde.LZ4))
		checkRecords(f.t, f.mustRead(Job{Runs: []run.Run{extent}, To: End}, 1), want)
	})
}

func TestStreamResumesAfterAnySpan(t *testing.T) {
	type stop struct {
		position Position
		passed   int
	}
	forRandomJobs(t, testkit.Size(20, 10), []int64{0}, func(f *fixture, random *rand.Rand, job Job, want []Record) {
		var passed []Record
		var position Position
		var afterSpans, afterBatches []stop
		testkit.Must(f.t, f.stream(f.ctx, job, 1+random.IntN(8), func(_ *Stream, b *Batch) error {
			for _, span := range b.Spans {
				passed = appendSpan(passed, b, span)
				position.Skip += job.SkipOf(b, &span)
				afterSpans = append(afterSpans, stop{position, len(passed)})
			}
			position = Position{Offsets: slices.Clone(b.End)}
			afterBatches = append(afterBatches, stop{position, len(passed)})
			return nil
		}))
		for _, stop := range []stop{pick(random, afterSpans...), pick(random, afterBatches...)} {
			job.Position = stop.position
			checkRecords(f.t, f.mustRead(job, 1+random.IntN(8)), want[stop.passed:])
		}
	})
}

// countingReader counts bytes, which a sys.Hook does not see.
type countingReader struct {
	io.ReaderAt
	bytes *atomic.Int64
}

func (c countingReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.ReaderAt.ReadAt(p, offset)
	c.bytes.Add(int64(n))
	return n, err
}

func TestSplitStreamCutsEvenRangesAndReadsBlocksOnce(t *testing.T) {
	f := newFixture(t.Context(), t)
	job, want := f.job(Order{ByKey: true}, shape{runs: 6, records: 1000, partitions: 2, keys: 1e9}.generate(testkit.Rand(1)))
	var read atomic.Int64
	var stored int64 // of the blocks, without the fences that lie among them
	for i, r := range job.Runs {
		if extent, ok := r.(*run.Extent); ok {
			extent.Data = countingReader{extent.Data, &read}
			walk, err := extent.Fences(f.ctx, job.span(i), 0, make([]byte, run.NodeSize))
			testkit.Must(t, err)
			for fence, err := walk(); err == nil; fence, err = walk() {
				stored += fence.Size
			}
		}
	}

	job.RangeSize = rangeSize
	var sizes []int
	testkit.Must(t, f.stream(f.ctx, job, 4, func(s *Stream, b *Batch) error {
		if slices.ContainsFunc(s.slots[s.head].merger.parts, func(p part) bool { return p.feed != nil }) {
			t.Errorf("range %d has kept a run from the later ones", len(sizes))
		}
		sizes = append(sizes, len(b.Frames))
		return nil
	}))
	if mean := sizeOf(want) / len(sizes); mean < rangeSize*3/4 || mean > rangeSize*5/4 || slices.Max(sizes) > rangeSize*7/4 {
		t.Errorf("ranges have %v bytes, want about %d", sizes, rangeSize)
	}
	if read.Load() != stored {
		t.Errorf("read %d bytes of blocks that have %d", read.Load(), stored)
	}
}

func TestFaultEndsTheStreamWithItsError(t *testing.T) {
	errFault := errors.New("injected fault")
	inputs := shape{runs: 6, records: 400, partitions: 2, keys: 1e9}.generate(testkit.Rand(1))
	for _, fault := range []string{"read", "panic", "cancel"} {
		t.Run(fault, func(t *testing.T) {
			var calls, failAt atomic.Int64
			var cancel context.CancelCauseFunc
			due := func(kind string) bool { return kind == fault && calls.Add(1) == failAt.Load() }
			f := newFixture(sys.WithHook(t.Context(), func(call sys.Call) error {
				if call.Op == sys.OpRead && due("read") {
					return errFault
				}
				return nil
			}), t)
			job, want := f.job(Order{ByKey: true}, inputs)
			if fault == "cancel" { // a read from disk would notice it in the merge's place
				for i, records := range inputs {
					job.Runs[i] = newPage(model(job.Order, records))
				}
			}
			job.Compare = func(a, b []byte) int {
				if due("panic") {
					panic(errFault)
				}
				if due("cancel") {
					cancel(errFault)
				}
				return bytes.Compare(a, b)
			}
			for _, c := range []struct{ workers, rangeSize int }{{1, 0}, {4, 0}, {1, rangeSize}, {4, rangeSize}} {
				job.RangeSize = int64(c.rangeSize)
				readFailingAt := func(n int64) ([]Record, error) {
					var ctx context.Context
					ctx, cancel = context.WithCancelCause(f.ctx)
					defer cancel(nil)
					calls.Store(0)
					failAt.Store(n)
					return f.read(ctx, job, c.workers)
				}
				_, err := readFailingAt(0)
				testkit.Must(t, err)
				total := calls.Load()
				if fault == "cancel" { // a stream that has begun its last batch may finish
					total /= 2
				}
				for n := range testkit.Spread(total, testkit.Size[int64](12, 4), 1) {
					got, err := readFailingAt(n)
					if _, blamed := errors.AsType[*errs.PanicError](err); !errors.Is(err, errFault) || blamed != (fault == "panic") {
						t.Fatalf("%+v, call %d of %d: error %v", c, n, total, err)
					}
					checkRecords(t, got, want[:len(got)])
				}
			}
		})
	}
}
