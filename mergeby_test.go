package tungsort

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
)

type mergedRow struct {
	Group, Rank, Input, Index int
	Done                      chan struct{} // For could not serialize it
}

type mergedRowKey struct {
	Group int
	Rank  int `tungsort:"desc"`
}

func keyOfRow(r *mergedRow) mergedRowKey { return mergedRowKey{r.Group, r.Rank} }

func compareRows(a, b mergedRow) int { return cmp.Or(a.Group-b.Group, b.Rank-a.Rank) }

// rowsInOnePlace yields every row in the same memory, on a locked thread, as the cursor of a database may.
func rowsInOnePlace(rows []mergedRow, open *int) iter.Seq2[*mergedRow, error] {
	return func(yield func(*mergedRow, error) bool) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		*open++
		defer func() { *open-- }()
		var row mergedRow
		for _, row = range rows {
			if !yield(&row, nil) {
				return
			}
		}
	}
}

func TestMergeByAgreesWithModel(t *testing.T) {
	t.Parallel()
	random := testkit.Rand(60)
	for round := range testkit.Size(30, 8) {
		var inputs []iter.Seq2[*mergedRow, error]
		var all []mergedRow
		open := 0
		for input := range round {
			rows := make([]mergedRow, []int{0, 1, 60}[random.IntN(3)])
			for i := range rows {
				rows[i] = mergedRow{Group: random.IntN(2) * (random.IntN(20) - 10), Rank: random.IntN(3), Input: input, Index: i}
			}
			slices.SortStableFunc(rows, compareRows)
			inputs = append(inputs, rowsInOnePlace(rows, &open))
			all = append(all, rows...)
		}
		slices.SortStableFunc(all, compareRows)
		merged := MergeBy(t.Context(), keyOfRow, inputs...)
		for _, want := range [][]mergedRow{all, all[:(len(all)+1)/2]} {
			var got []mergedRow
			for row, err := range merged {
				testkit.Must(t, err)
				if got = append(got, *row); len(got) == len(want) && len(want) < len(all) {
					break
				}
			}
			if !slices.Equal(got, want) || open != 0 {
				t.Fatalf("of %d inputs, %d are still open, and the rows are %v, not %v", round, open, got, want)
			}
		}
	}
}

func TestMergeByTakesSortersAndFiles(t *testing.T) {
	t.Parallel()
	var inputs []iter.Seq2[textPair, error]
	var all []textPair
	for h := range holders {
		pairs := withHotKey(randomPairs(testkit.Rand(uint64(61+h)), 1500, 200, 800))
		inputs = append(inputs, h.hold(t, textOrders[0], pairs).All(t.Context()))
		all = append(all, pairs...)
	}
	testkit.Must(t, differs(MergeBy(t.Context(), func(p textPair) string { return p.Key }, inputs...), textOrders[0].sorted(all)))
}

func TestMergeByStopsAtAFault(t *testing.T) {
	errOurs, ctx := errors.New("ours"), t.Context()
	same, sound := func(n int) int { return n }, sequenceOf([]int{1, 5, 9})
	for want, faulty := range map[error]iter.Seq2[int, error]{
		ErrOutOfOrder:       sequenceOf([]int{2, 1}),
		errOurs:             thenFailing([]int{2}, errOurs),
		io.EOF:              thenFailing([]int{2}, io.EOF),
		io.ErrUnexpectedEOF: func(yield func(int, error) bool) { _ = yield(2, nil); panic(io.ErrUnexpectedEOF) },
		errs.ErrGoexit:      func(yield func(int, error) bool) { _ = yield(2, nil); runtime.Goexit() },
	} {
		var got []int
		var last error
		for n, err := range MergeBy(ctx, same, sound, faulty) {
			got = append(got, n)
			last = err
		}
		if !slices.Equal(got, []int{1, 2, 0}) || !errors.Is(last, want) {
			t.Errorf("got %v and %v, not %v", got, last, want)
		}
	}
	if _, err := count(MergeBy(ctx, same, sound, sequenceOf([]int{2, 1}))); !strings.Contains(err.Error(), "record 2 of input 2") {
		t.Errorf("%v does not say where", err)
	}
	wantFailure(t, MergeBy(ctx, func(int) int { panic(errOurs) }, sound), errOurs)
	wantFailure(t, MergeBy(ctx, func(int) complex64 { return 0 }, sound), ErrUnordered)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	wantFailure(t, MergeBy(ended, same, sound), context.Canceled)
	if _, err := count(MergeBy(ctx, same, sound, nil)); err == nil {
		t.Error("a nil input was taken")
	}
}
