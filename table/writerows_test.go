package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func withWorkers(workers int) Options { return Options{Sorter: unsafesort.Options{Workers: workers}} }

func writeRowsTo(t *testing.T, w io.Writer, opts Options, records iter.Seq2[partfile.Record, error], format formatter) error {
	r := newRun(t.Context(), Job{}, nil, Output{Writer: w}, opts)
	defer r.close()
	testkit.Must(t, r.createOutput())
	testkit.Must(t, r.out.Start(nil, nil))
	if err := r.writeRows(records, func() formatter { return format }); err != nil {
		return err
	}
	return r.out.Commit()
}

// numberedRecords yields records whose keys count up, and then last if that is not nil. Like a sorter, it reuses its buffer.
func numberedRecords(count int, valueOf func(number int) []byte, last error) iter.Seq2[partfile.Record, error] {
	return func(yield func(partfile.Record, error) bool) {
		var key []byte
		for i := range count {
			key = strconv.AppendInt(key[:0], int64(i), 10)
			if !yield(partfile.Record{Key: key, Value: valueOf(i)}, nil) {
				return
			}
		}
		if last != nil {
			yield(partfile.Record{}, last)
		}
	}
}

var hundredBytes = bytes.Repeat([]byte("v"), 100)

func shortValue(int) []byte { return hundredBytes }

func appendKeyAndValue(dst, key, value []byte) ([]byte, error) {
	return append(append(append(dst, key...), value...), '\n'), nil
}

func TestRowsKeepTheOrderOfTheirRecords(t *testing.T) {
	random := testkit.Rand(1)
	text := bytes.Repeat([]byte("abcdefg"), chunkSize)
	values := make([][]byte, 12000)
	for i := range values {
		values[i] = text[i:][:random.IntN(150)]
	}
	for _, size := range []int{largeRecordSize - 10, largeRecordSize, 3 * chunkSize} {
		values[random.IntN(len(values))] = text[:size]
	}
	for _, padding := range []int{0, 500} { // 500 outgrows chunkRowsSize.
		format := func(dst, key, value []byte) ([]byte, error) {
			return appendKeyAndValue(append(dst, text[:padding]...), key, value)
		}
		for _, count := range []int{0, 1, len(values)} {
			records := numberedRecords(count, func(i int) []byte { return values[i] }, nil)
			var want []byte
			for record := range records {
				want, _ = format(want, record.Key, record.Value)
			}
			for _, workers := range []int{1, 2, 5} {
				var got bytes.Buffer
				if err := writeRowsTo(t, &got, withWorkers(workers), records, format); err != nil || !bytes.Equal(got.Bytes(), want) {
					t.Errorf("%d records, padded by %d, on %d workers: %d bytes for %d, %v", count, padding, workers, got.Len(), len(want), err)
				}
			}
		}
	}
}

func TestTheEarliestRecordsErrorIsReturned(t *testing.T) {
	const count = 6000
	for _, workers := range []int{1, 2, 8} {
		for _, firstBad := range []int{0, testkit.Rand(2).IntN(count), count - 1, count} {
			records := numberedRecords(count, shortValue, errors.New(strconv.Itoa(count)))
			err := writeRowsTo(t, io.Discard, withWorkers(workers), records, func(dst, key, _ []byte) ([]byte, error) {
				if number, _ := strconv.Atoi(string(key)); number >= firstBad {
					return nil, errors.New(string(key))
				}
				return dst, nil
			})
			if fmt.Sprint(err) != strconv.Itoa(firstBad) {
				t.Errorf("%d workers: got the error of record %v, want %d", workers, err, firstBad)
			}
		}
	}
}

func TestAFaultInAFormatterIsAnError(t *testing.T) {
	records := numberedRecords(6000, shortValue, nil)
	panics := func(_, _, _ []byte) ([]byte, error) { panic("formatter") }
	for _, workers := range []int{1, 3} {
		opts := withWorkers(workers)
		if err := writeRowsTo(t, io.Discard, opts, records, panics); !strings.Contains(fmt.Sprint(err), "a bug in tungsort") {
			t.Errorf("%d workers: %v", workers, err)
		}
		opts.Formats = textFormats
		if _, ok := errors.AsType[*errs.PanicError](writeRowsTo(t, io.Discard, opts, records, panics)); !ok {
			t.Errorf("%d workers: the caller's format is not blamed", workers)
		}
	}
	err := writeRowsTo(t, io.Discard, withWorkers(3), records, func(dst, _, _ []byte) ([]byte, error) {
		runtime.Goexit()
		return dst, nil
	})
	if !errors.Is(err, errs.ErrGoexit) {
		t.Error(err)
	}
}

func TestAFailedOutputStopsTheRecords(t *testing.T) {
	reader, closed := io.Pipe()
	testkit.Must(t, reader.Close())
	for _, workers := range []int{1, 3} {
		read := 0
		records := numberedRecords(1e6, func(int) []byte {
			read++
			return hundredBytes
		}, nil)
		if err := writeRowsTo(t, closed, withWorkers(workers), records, appendKeyAndValue); !errors.Is(err, io.ErrClosedPipe) || read > 20000 {
			t.Errorf("%d workers: %v after %d records", workers, err, read)
		}
	}
}

func TestRecordsAreNotCopiedIfLargeOrForOneWorker(t *testing.T) {
	for workers, original := range map[int][]byte{1: hundredBytes, 3: make([]byte, largeRecordSize)} {
		records := numberedRecords(3, func(int) []byte { return original }, nil)
		testkit.Must(t, writeRowsTo(t, io.Discard, withWorkers(workers), records, func(dst, _, value []byte) ([]byte, error) {
			if &value[0] != &original[0] {
				t.Errorf("%d workers: a record of %d bytes was copied", workers, len(value))
			}
			return dst, nil
		}))
	}
}

func TestWritingRowsAllocatesNothingForEachRecord(t *testing.T) {
	const count = 100000
	var err error
	allocations := testing.AllocsPerRun(1, func() {
		err = cmp.Or(err, writeRowsTo(t, io.Discard, withWorkers(2), numberedRecords(count, shortValue, nil), appendKeyAndValue))
	})
	if err != nil || allocations > count/50 {
		t.Errorf("%v allocations, %v", allocations, err)
	}
}
