package basesort

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/internal/typed"
)

// unsteady serializes a text with more padding whenever pad has been raised.
func unsteady(pad *atomic.Int64) typed.Serializer[string] {
	return typed.Custom(
		func(dst []byte, text string) ([]byte, error) {
			return append(append(dst, text...), strings.Repeat(" ", int(pad.Load()))...), nil
		},
		func(src []byte) (string, error) { return strings.TrimRight(string(src), " "), nil })
}

// readPausing has the pool squeeze the sorter after that many records, and makes later values longer.
func readPausing(t *testing.T, s *Sorter[string], pad *atomic.Int64, after int) (keys []string, _ error) {
	for record, err := range s.Records(t.Context()) {
		if err != nil {
			return keys, err
		}
		keys = append(keys, string(record.Key))
		if len(keys) == after {
			pad.Add(100)
			_ = squeeze(t.Context(), s) // it fails if the spill does
		}
	}
	return keys, nil
}

func numbered(count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprintf("%05d", i))
	}
	return keys
}

func TestValuesThatChangeSizeNeverGiveAWrongAnswer(t *testing.T) {
	var pad atomic.Int64
	s, done := open(t, 16<<20, Options[string]{Values: unsteady(&pad), Config: runset.Config{TempDir: t.TempDir()}})
	defer done()
	want := numbered(5000)
	for _, key := range want {
		testkit.Must(t, s.Add(0, []byte(key), strings.Repeat("v", 100)))
	}
	got, err := readPausing(t, s, &pad, 2500)
	if !errors.Is(err, errResized) || !slices.Equal(got, want[:len(got)]) {
		t.Errorf("a paused reading gave %d records, and then %v", len(got), err)
	}
	pad.Add(1)
	if got, err := readPausing(t, s, &pad, 0); err != nil || !slices.Equal(got, want) {
		t.Errorf("the next reading gave %d records, and then %v", len(got), err)
	}
}

func TestFoldsThatChangeSizeAreReadOnAfterAPause(t *testing.T) {
	var pad atomic.Int64
	want := numbered(2000)
	opts := Options[string]{Values: unsteady(&pad), Merge: concatenate, SpillAfter: len(want), Config: runset.Config{TempDir: t.TempDir()}}
	s, done := open(t, 64<<20, opts)
	defer done()
	for _, key := range slices.Concat(want, want) {
		testkit.Must(t, s.Update(0, []byte(key), func(string, bool) string { return strings.Repeat("v", 50) }))
	}
	if got, err := readPausing(t, s, &pad, 500); err != nil || !slices.Equal(got, want) {
		t.Errorf("%d of %d records came, and then %v", len(got), len(want), err)
	}
}

func TestLargeValuesAmongSmallOnes(t *testing.T) {
	for _, byKey := range []bool{false, true} {
		opts := Options[string]{Values: typed.String(), SpillAfter: 25, Config: runset.Config{TempDir: t.TempDir()}}
		opts.ByKey = byKey
		s, done := open(t, 32<<20, opts)
		valueOf := func(i int) string { return strings.Repeat(strconv.Itoa(i%10), 1<<(i%20)) }
		for i, key := range numbered(40) {
			testkit.Must(t, s.Add(0, []byte(key), valueOf(i)))
		}
		count := 0
		for record, err := range s.Records(t.Context()) {
			if err != nil || string(record.Value) != valueOf(count) {
				t.Fatalf("record %d has %d bytes: %v", count, len(record.Value), err)
			}
			count++
			if count == 38 {
				testkit.Must(t, squeeze(t.Context(), s))
			}
		}
		if done(); count != 40 {
			t.Errorf("%d records came", count)
		}
	}
}

func TestOnlyTheCallersPanicsAreBlamedOnIt(t *testing.T) {
	for blamed, insert := range map[bool]func(*Sorter[int]) error{
		true:  func(s *Sorter[int]) error { return s.Update(0, nil, func(int, bool) int { panic("fold") }) },
		false: func(s *Sorter[int]) error { return s.insert(func() { s.builder.buffer.at(0) }) },
	} {
		s, done := open(t, 1<<20, Options[int]{Values: typed.Int()})
		err := insert(s)
		if _, ok := errors.AsType[*errs.PanicError](err); err == nil || ok != blamed {
			t.Errorf("blamed should be %v: %v", blamed, err)
		}
		done()
	}
}
