package unsafesort_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: error is %v, want %v", what, err, want)
	}
}

func forEach(t *testing.T, kinds []kind, test func(*testing.T, kind)) {
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			t.Cleanup(testkit.Leaks(t))
			test(t, k)
		})
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	defer testkit.Leaks(t)()
	for want, opts := range map[string]unsafesort.Options{
		"1 to 16777216 partitions, not -1":       {Partitions: -1},
		"1 to 16777216 partitions, not 16777217": {Partitions: 1<<24 + 1},
		"it is 1048575 bytes, and at least 1048": {Memory: mib - 1},
		"it is -1 bytes":                         {Memory: -1},
		"it is 1048576 bytes, and at least 19":   {Memory: mib, Codec: partfile.Zstd},
		"unknown codec 9":                        {Codec: 9},
		"unknown checksum -1":                    {Checksum: -1},
		"Workers is negative":                    {Workers: -1},
		"MaxDisk is negative":                    {MaxDisk: -1},
	} {
		if _, err := unsafesort.New(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: error is %v, want %q", opts, err, want)
		}
	}
	if _, err := unsafesort.NewKeySorter(t.Context(), unsafesort.KeyOptions{ArrivalOrder: true, Compare: bytes.Compare}); err == nil {
		t.Error("ArrivalOrder with Compare was accepted")
	}
}

func TestRefusedRecordLeavesSorterUsable(t *testing.T) {
	huge, err := sys.Map(t.Context(), partfile.MaxRecord+1, false) // never touched
	testkit.Must(t, err)
	defer func() { testkit.Must(t, huge.Unmap()) }()
	forEach(t, mainKinds, func(t *testing.T, k kind) {
		records := ordinary(50<<10, 4)
		s := k.fill(t, unsafesort.Options{Partitions: 4}, records[:100])
		wantError(t, "partition -1", s.add(record{Partition: -1}), unsafesort.ErrPartition)
		wantError(t, "partition 4", s.add(record{Partition: 4}), unsafesort.ErrPartition)
		wantError(t, "huge record", s.add(record{Value: huge.Bytes}), unsafesort.ErrRecordTooLarge)
		testkit.Must(t, addAll(s, records[100:]))
		testkit.Must(t, check(s.All(t.Context()), k.model(records)))
		wantError(t, "Add after All", s.add(record{}), unsafesort.ErrFinished)
		testkit.Must(t, check(s.All(t.Context()), k.model(records)))
	})
}

func TestCallsAfterClose(t *testing.T) {
	forEach(t, mainKinds, func(t *testing.T, k kind) {
		records := ordinary(3*mib, 1)
		s := k.fill(t, unsafesort.Options{Memory: mib, TempDir: t.TempDir()}, records)
		var kept record
		var last error
		for r, err := range s.All(t.Context()) {
			if last = err; err == nil {
				kept = r
			}
			testkit.Must(t, s.Close())
		}
		wantError(t, "All across Close", last, unsafesort.ErrClosed)
		if bytes.Count(kept.Value, []byte("\xde\xad")) > 0 { // faults, or finds poison, if it were mapped
			t.Error("a yielded record points into a page")
		}
		wantError(t, "Add", s.add(record{}), unsafesort.ErrClosed)
		wantError(t, "All", check(s.All(t.Context()), nil), unsafesort.ErrClosed)
		_, err := s.Commit(t.Context(), newPrefix(t))
		wantError(t, "Commit", err, unsafesort.ErrClosed)
		if got := s.Stats().Records; got != int64(len(records)) {
			t.Errorf("%d records after Close, want %d", got, len(records))
		}
	})
}

type brokenWriter struct{ err error }

func (w brokenWriter) Write([]byte) (int, error) { return 0, w.err }

func TestFailedOutputLosesNothing(t *testing.T) {
	forEach(t, mainKinds, func(t *testing.T, k kind) {
		ctx, records, taken := t.Context(), ordinary(3*mib, 5), newPrefix(t)
		_, err := k.fill(t, unsafesort.Options{}, nil).Commit(ctx, taken)
		testkit.Must(t, err)
		s := k.fill(t, unsafesort.Options{Partitions: 5, Memory: mib, TempDir: t.TempDir()}, records)

		ended, cancel := context.WithCancel(ctx)
		cancel()
		_, err = s.Commit(ended, newPrefix(t))
		wantError(t, "ended context", err, context.Canceled)
		wantError(t, "Add after a failed Commit", s.add(record{}), unsafesort.ErrFinished)
		_, err = s.Commit(ctx, taken)
		wantError(t, "name in use", err, fs.ErrExist)
		_, err = s.Commit(ctx, filepath.Join(t.TempDir(), "missing", "out"))
		wantError(t, "missing directory", err, fs.ErrNotExist)
		_, err = s.WriteOutput(ctx, brokenWriter{io.ErrClosedPipe})
		wantError(t, "broken writer", err, io.ErrClosedPipe)

		testkit.Must(t, checkOutput(taken, nil))
		prefix := newPrefix(t)
		_, err = s.Commit(ctx, prefix)
		testkit.Must(t, err)
		testkit.Must(t, checkOutput(prefix, k.model(records)))
	})
}

func TestIterationsCanOverlap(t *testing.T) {
	forEach(t, mainKinds, func(t *testing.T, k kind) {
		records := ordinary(2*mib, 3)
		s, want := k.fill(t, unsafesort.Options{Partitions: 3, Memory: mib, TempDir: t.TempDir()}, records), k.model(records)
		testkit.Must(t, check(during(s.All(t.Context()), len(want)/2, func() {
			testkit.Must(t, check(s.All(t.Context()), want))
		}), want))
	})
}

// during calls do in the nth step of records.
func during(records iter.Seq2[record, error], n int, do func()) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for r, err := range records {
			if n--; n == 0 {
				do()
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

func TestAddAllocatesNothing(t *testing.T) {
	forEach(t, []kind{partitioning, sorting, {name: "sum", keyed: true, combine: unsafesort.SumInt64}}, func(t *testing.T, k kind) {
		s := k.fill(t, unsafesort.Options{Partitions: 100, Workers: 1}, ordinary(0, 1))
		var key [8]byte
		next := uint64(0)
		// The bookkeeping of a page is all that is allocated, and pages double in size.
		allocations := testing.AllocsPerRun(200, func() {
			for range 1000 {
				next++
				binary.BigEndian.PutUint64(key[:], next%5000)
				if err := s.add(record{Partition: int(next % 100), Key: key[:], Value: key[:]}); err != nil {
					t.Fatal(err)
				}
			}
		})
		if allocations > 0 {
			t.Errorf("%v allocations per 1000 records", allocations)
		}
	})
}

func TestWhatFitsTouchesNoDisk(t *testing.T) {
	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op != sys.OpMap {
			t.Errorf("%s %s", call.Op, call.Path)
		}
		return nil
	})
	forEach(t, steadyKinds, func(t *testing.T, k kind) {
		records := ordinary(11*mib, 1)
		testkit.Must(t, check(k.fillUnder(ctx, t, unsafesort.Options{Memory: 20 * mib, Workers: 2}, records).All(ctx), k.model(records)))
	})
}

func TestRepeatedKeysAreFoldedBeforeTheyTakeSpace(t *testing.T) {
	s, err := unsafesort.NewKeySorter(t.Context(), unsafesort.KeyOptions{Options: unsafesort.Options{Memory: 4 * mib}, Combine: unsafesort.SumInt64})
	testkit.Must(t, err)
	defer s.Close()
	const keys, rounds = 40000, 10
	var want []record
	for i := range uint64(keys) {
		want = append(want, record{Key: binary.BigEndian.AppendUint64(nil, i), Value: binary.BigEndian.AppendUint64(nil, rounds)})
	}
	one := binary.BigEndian.AppendUint64(nil, 1)
	for i := range keys * rounds {
		testkit.Must(t, s.Add(0, want[i%keys].Key, one))
	}
	testkit.Must(t, check(s.All(t.Context()), want))
	if stats := s.Stats(); stats.Spills > 0 {
		t.Errorf("%+v", stats)
	}
}

func TestLastRecordsAreNotSpilled(t *testing.T) {
	forEach(t, []kind{partitioning, sorting}, func(t *testing.T, k kind) {
		for _, size := range testkit.Size([]int{2 * mib, 5 * mib, 9 * mib}, []int{2 * mib}) {
			s := k.fill(t, unsafesort.Options{Partitions: 9, Memory: mib, Workers: 1, TempDir: t.TempDir()}, ordinary(size, 9))
			before := s.Stats()
			_, err := s.WriteOutput(t.Context(), io.Discard)
			testkit.Must(t, err)
			after := s.Stats()
			// The largest size has about as many runs as can be merged at once, so some seeds need a pass.
			rewrote := after.SpilledBytes != before.SpilledBytes && (size < 9*mib || after.MergePasses != 1)
			if before.Spills == 0 || after.SpilledMemory != before.SpilledMemory || rewrote {
				t.Errorf("%+v before the output, and %+v after", before, after)
			}
		}
	})
}

func TestOneWorkerStartsNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	ctx := sys.WithHook(t.Context(), func(sys.Call) error {
		if now := runtime.NumGoroutine(); now > before {
			t.Errorf("%d goroutines, after %d", now, before)
		}
		return nil
	})
	for _, k := range mainKinds {
		s := k.fillUnder(ctx, t, unsafesort.Options{Memory: 2 * mib, Workers: 1, TempDir: t.TempDir()}, ordinary(5*mib, 1))
		_, err := s.Commit(ctx, newPrefix(t))
		testkit.Must(t, err)
		testkit.Must(t, s.Close())
	}
}

func TestCallbackFaultsAreErrors(t *testing.T) {
	boom := errors.New("boom")
	kinds := []kind{
		{name: "Compare panics", keyed: true, compare: func(_, _ []byte) int { panic(boom) }},
		{name: "Combine panics", keyed: true, combine: func(_, _, _, _ []byte) ([]byte, error) { panic(boom) }},
		{name: "Combine panics in a merge", keyed: true, compare: bytes.Compare, combine: func(_, _, _, _ []byte) ([]byte, error) { panic(boom) }},
		{name: "Combine fails", keyed: true, combine: func(_, _, _, _ []byte) ([]byte, error) { return nil, boom }},
	}
	forEach(t, kinds, func(t *testing.T, k kind) {
		for _, size := range []int{2000, 20 * mib} {
			for workers := 1; workers <= 4; workers += 3 {
				s := k.fill(t, unsafesort.Options{Memory: 16 * mib, Workers: workers, TempDir: t.TempDir()}, nil)
				err := addAll(s, ordinary(size, 1))
				if err == nil {
					err = check(s.All(t.Context()), sorting.model(ordinary(size, 1)))
				}
				_, isPanic := errors.AsType[*unsafesort.PanicError](err)
				if !errors.Is(err, boom) || isPanic != strings.Contains(k.name, "panics") {
					t.Errorf("%d bytes, %d workers: %v", size, workers, err)
				}
				_, err = s.Commit(t.Context(), newPrefix(t))
				wantError(t, "a later Commit", err, boom)
			}
		}
	})
}

func TestSumInt64RefusesOtherSizes(t *testing.T) {
	if sum, err := unsafesort.SumInt64(nil, nil, make([]byte, 8), make([]byte, 7)); err == nil {
		t.Errorf("sum is %x", sum)
	}
}
