package runset

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var byKey = merge.Order{ByKey: true}

type record struct {
	rank       int
	key, value string
}

// A fakeBuilder holds finished pages until the set asks for them.
type fakeBuilder struct {
	set   *Set
	pages []*run.Page
}

func (*fakeBuilder) EndAdding() error { return nil }

func (b *fakeBuilder) Finish(ctx context.Context) error {
	return b.Flush(ctx, math.MaxInt64, ForReading)
}

func (b *fakeBuilder) Flush(_ context.Context, bytes int64, _ Cause) error {
	for ; len(b.pages) > 0 && bytes > 0; b.pages = b.pages[1:] {
		bytes -= b.pages[0].Info().Memory
		b.set.Add(b.pages[0], 0)
	}
	return nil
}

func (b *fakeBuilder) Drop() {
	for _, page := range b.pages {
		page.Free()
	}
	b.pages = nil
}

// A fixture is a set of one partition, with the records that it has been given.
type fixture struct {
	*Set
	t       *testing.T
	fake    fakeBuilder
	records []record
}

func newFixture(ctx context.Context, t *testing.T, config Config) *fixture {
	t.Helper()
	config.Partitions, config.Keyed, config.TempDir, config.Workers = 1, true, t.TempDir(), max(config.Workers, 1)
	ctx, checkLeaks := testkit.LeaksUnder(ctx, t)
	f := &fixture{t: t}
	owner, err := New(ctx, config, config.MinMemory(), &f.fake)
	testkit.Must(t, err)
	f.Set, f.fake.set = owner.Set, owner.Set
	t.Cleanup(func() {
		testkit.Must(t, owner.Close())
		checkLeaks()
	})
	return f
}

const pageSize = 128 << 10

// newPage fills most of a page. Its keys recur in other pages, and every value is unique.
func (f *fixture) newPage(rank int) *run.Page {
	f.t.Helper()
	var frames []byte
	random, key := testkit.Rand(uint64(len(f.records))), 0
	for len(frames) < pageSize-2<<10 {
		key += random.IntN(3)
		r := record{rank, fmt.Sprintf("%04d", key), fmt.Sprintf("%-200d", len(f.records))}
		f.records = append(f.records, r)
		frames = serde.Record{Key: []byte(r.key), Value: []byte(r.value), Keyed: true}.AppendFrame(frames)
	}
	testkit.Must(f.t, f.Prepare(f.Life, 0))
	memory, err := f.Account.Take(f.Life, pageSize)
	testkit.Must(f.t, err)
	page := run.NewPage(f.Account, memory)
	page.LayOut(len(frames))
	copy(page.Frames, frames)
	page.EndRange(0, len(frames))
	page.SealFrames()
	return page
}

// add adds a page for each of the ranks.
func (f *fixture) add(ranks ...int) {
	f.t.Helper()
	for _, rank := range ranks {
		f.Add(f.newPage(rank), rank)
	}
}

func (f *fixture) spillAll() {
	f.t.Helper()
	testkit.Must(f.t, f.Spill(f.Life, forCaller))
}

// mergeAll makes merge passes for as long as the planner finds one.
func (f *fixture) mergeAll() error {
	for {
		v := f.view()
		step := f.Planner.Pass(v.State, f.Config.runFormat().Codec, len(v.Runs))
		if step.Action == plan.None {
			return nil
		}
		if err := f.carryOut(f.Life, v, step, forManyRuns); err != nil {
			return err
		}
	}
}

// wantRuns checks the place and the ranks of each run, as in "disk:1-2 page:3". It leaves out a rank of 0.
func (f *fixture) wantRuns(want string) {
	f.t.Helper()
	var runs []string
	n := f.view().snapshot
	for i, ranks := range n.ranks {
		name := "disk"
		if n.sizes[i].Resident() {
			name = "page"
		}
		if ranks.low < ranks.high {
			name += fmt.Sprintf(":%d-%d", ranks.low, ranks.high)
		} else if ranks.low > 0 {
			name += fmt.Sprintf(":%d", ranks.low)
		}
		runs = append(runs, name)
	}
	if got := strings.Join(runs, " "); got != want {
		f.t.Fatalf("the runs are %q, want %q", got, want)
	}
}

// sorted returns what a reading should, without ranks. It takes any Combine to concatenate.
func (f *fixture) sorted() (want []record) {
	order := f.Order()
	for _, r := range slices.SortedStableFunc(slices.Values(f.records), func(a, b record) int {
		if !order.ByKey {
			return a.rank - b.rank
		}
		return cmp.Or(strings.Compare(a.key, b.key), a.rank-b.rank)
	}) {
		if last := len(want) - 1; order.Combine != nil && last >= 0 && want[last].key == r.key {
			want[last].value += r.value
		} else {
			want = append(want, record{key: r.key, value: r.value})
		}
	}
	return want
}

// next returns up to that many records of a reading.
func (f *fixture) next(r *Records, count int) (got []record) {
	f.t.Helper()
	for range count {
		next, err := r.Next()
		if err == io.EOF {
			break
		}
		testkit.Must(f.t, err)
		got = append(got, record{key: string(next.Key), value: string(next.Value)})
	}
	return got
}

// rest reads to the end, and closes the reading.
func (f *fixture) rest(r *Records) []record {
	f.t.Helper()
	defer r.Close()
	return f.next(r, math.MaxInt)
}

func (f *fixture) wantAll(got []record) {
	f.t.Helper()
	want, same := f.sorted(), 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	if same < max(len(got), len(want)) {
		f.t.Fatalf("read %d records, want %d; the first %d are right", len(got), len(want), same)
	}
}

func (f *fixture) readAll() {
	f.t.Helper()
	f.wantAll(f.rest(f.Read(f.t.Context())))
}
