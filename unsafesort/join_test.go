package unsafesort_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/unsafesort"
)

// words makes a record of each word, whose first byte is the key.
func words(text string) (records []record) {
	for word := range bytes.FieldsSeq([]byte(text)) {
		records = append(records, record{Key: word[:1], Value: word[1:]})
	}
	return records
}

func (k kind) joinSide(t *testing.T, opts unsafesort.Options, records []record) *unsafesort.KeySorter {
	return k.fill(t, opts, records).(byKey).KeySorter
}

// noting returns functions that add a row to rows, with the start of each value.
func noting(rows *[]string) unsafesort.JoinFuncs {
	note := func(key, left, right []byte) { *rows = append(*rows, fmt.Sprintf("%s:%.8s-%.8s", key, left, right)) }
	return unsafesort.JoinFuncs{
		Both:      func(l record, right []byte) error { note(l.Key, l.Value, right); return nil },
		LeftOnly:  func(l record) error { note(l.Key, l.Value, nil); return nil },
		RightOnly: func(r record) error { note(r.Key, nil, r.Value); return nil },
	}
}

func TestJoinCallsOnlyTheFunctionsThatItHas(t *testing.T) {
	left := sorting.joinSide(t, unsafesort.Options{}, words("c2 a1 c3 f5"))
	right := sorting.joinSide(t, unsafesort.Options{}, words("c7 b6 c8 g9"))
	var rows []string
	all := noting(&rows)
	for want, f := range map[string]unsafesort.JoinFuncs{
		"a:1- b:-6 c:2-7 c:2-8 c:3-7 c:3-8 f:5- g:-9": all,
		"c:2-7 c:2-8 c:3-7 c:3-8":                     {Both: all.Both},
		"a:1- f:5-":                                   {LeftOnly: all.LeftOnly},
		"b:-6 c:2- c:3- g:-9":                         {LeftMatched: all.LeftOnly, RightOnly: all.RightOnly},
		"b:-6 g:-9":                                   {RightOnly: all.RightOnly},
		"":                                            {},
	} {
		rows = nil
		if err := unsafesort.Join(t.Context(), left, right, f); err != nil || strings.Join(rows, " ") != want {
			t.Errorf("got %q and error %v, want %q", rows, err, want)
		}
	}
	rows = nil
	testkit.Must(t, unsafesort.Join(t.Context(), left, left, all))
	if got := strings.Join(rows, " "); got != "a:1-1 c:2-2 c:2-3 c:3-2 c:3-3 f:5-5" {
		t.Errorf("a sorter with itself gives %q", got)
	}
}

// One key's right values are larger than the pool, so they are read again from a sorter that frees as it goes.
func TestJoinOfReadOnceSortersOnTheSmallestPool(t *testing.T) {
	const keys, frequent = 8000, 4000
	random := testkit.Rand(3)
	var sides [2][]record
	var values [2][keys][][]byte
	add := func(side, key int) {
		value := cut(random, 8+random.IntN(600))
		sides[side] = append(sides[side], record{Key: fmt.Appendf(nil, "%04d", key), Value: value})
		values[side][key] = append(values[side][key], value)
	}
	for i := range keys {
		add(0, random.IntN(keys))
		add(1, random.IntN(keys))
		add(1, frequent)
		if i%3000 == 0 {
			add(0, frequent)
		}
	}
	var want []string
	model := noting(&want)
	for key := range keys {
		lefts, rights := values[0][key], values[1][key]
		switch {
		case lefts == nil && rights != nil:
			lefts = [][]byte{nil}
		case rights == nil:
			rights = [][]byte{nil}
		}
		for _, left := range lefts {
			for _, right := range rights {
				testkit.Must(t, model.Both(record{Key: fmt.Appendf(nil, "%04d", key), Value: left}, right))
			}
		}
	}
	for _, workers := range []int{1, 4} {
		pool, err := pagealloc.NewPool(mib)
		testkit.Must(t, err)
		opts := unsafesort.Options{Pool: pool, Memory: mib, ReadOnce: true, Workers: workers, TempDir: t.TempDir()}
		left, right := sorting.joinSide(t, opts, nil), sorting.joinSide(t, opts, nil)
		testkit.Must(t, addAll(byKey{left}, sides[0]))
		testkit.Must(t, addAll(byKey{right}, sides[1]))
		var got []string
		testkit.Must(t, unsafesort.Join(t.Context(), left, right, noting(&got)))
		if !slices.Equal(got, want) || left.Stats().Spills == 0 || pool.Stats().Peak > mib {
			t.Errorf("%d rows, want %d; %d spills, and a peak of %d", len(got), len(want), left.Stats().Spills, pool.Stats().Peak)
		}
		if err := unsafesort.Join(t.Context(), left, right, noting(&got)); !errors.Is(err, unsafesort.ErrReadOnce) {
			t.Errorf("a second join: error %v", err)
		}
		testkit.Must(t, errors.Join(left.Close(), right.Close(), pool.Close()))
	}
}

func TestJoinRefusesBeforeItReads(t *testing.T) {
	records := words("a1 b2")
	good := sorting.joinSide(t, unsafesort.Options{ReadOnce: true}, records)
	closed := sorting.joinSide(t, unsafesort.Options{}, records)
	testkit.Must(t, closed.Close())
	for want, bad := range map[string]*unsafesort.KeySorter{
		"nil":          nil,
		"NewKeySorter": {},
		"2 partitions": sorting.joinSide(t, unsafesort.Options{Partitions: 2}, records),
		"Compare":      kind{keyed: true, compare: byLastBytes}.joinSide(t, unsafesort.Options{}, records),
		"ArrivalOrder": kind{keyed: true, arrivalOrder: true}.joinSide(t, unsafesort.Options{}, records),
		"ReadOnce":     good,
		"closed":       closed,
	} {
		for _, pair := range [][2]*unsafesort.KeySorter{{good, bad}, {bad, good}} {
			if err := unsafesort.Join(t.Context(), pair[0], pair[1], unsafesort.JoinFuncs{}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: error %v", want, err)
			}
		}
	}
	both := noting(new([]string))
	if both.LeftMatched = both.LeftOnly; unsafesort.Join(t.Context(), good, sorting.joinSide(t, unsafesort.Options{}, records), both) == nil {
		t.Error("LeftMatched is accepted beside Both")
	}
	testkit.Must(t, check(good.All(t.Context()), records))
}

func TestJoinReturnsTheErrorOfItsCaller(t *testing.T) {
	left := sorting.joinSide(t, unsafesort.Options{}, words("a1 b2"))
	right := sorting.joinSide(t, unsafesort.Options{}, words("b3 c4"))
	for _, want := range []error{errors.New("stop"), io.EOF} {
		fail := func(record) error { return want }
		for _, f := range []unsafesort.JoinFuncs{{LeftOnly: fail}, {RightOnly: fail}, {Both: func(record, []byte) error { return want }}} {
			if err := unsafesort.Join(t.Context(), left, right, f); !errors.Is(err, want) {
				t.Errorf("error %v, want %v", err, want)
			}
		}
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(want)
		if err := unsafesort.Join(ctx, left, right, unsafesort.JoinFuncs{}); !errors.Is(err, want) {
			t.Errorf("error %v, want the cause %v", err, want)
		}
	}
}
