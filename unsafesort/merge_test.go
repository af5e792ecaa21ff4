package unsafesort_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

type mergeInput = func() (key, value []byte, err error)

// streamOf gives each record in the same buffer, and then end.
func streamOf(t *testing.T, records []record, end error) mergeInput {
	var buffer []byte
	ended := false
	return func() (key, value []byte, err error) {
		if ended {
			t.Error("an input is called after its end")
		}
		if ended = len(records) == 0; ended {
			return nil, nil, end
		}
		r := records[0]
		records = records[1:]
		buffer = append(append(buffer[:0], r.Key...), r.Value...)
		return buffer[:len(r.Key)], buffer[len(r.Key):], nil
	}
}

// endless gives one key for ever, and counts its calls.
func endless(calls *int) mergeInput {
	return func() (key, value []byte, err error) {
		*calls++
		return []byte("k"), noise[:100], nil
	}
}

func mergeError(ctx context.Context, inputs ...mergeInput) (last error) {
	for _, err := range unsafesort.Merge(ctx, inputs, nil) {
		last = err
	}
	return last
}

func TestMergeEqualsAStableSort(t *testing.T) {
	random := testkit.Rand(4)
	for _, k := range []kind{sorting, appending} {
		for _, sizes := range [][]int{{}, {0}, {1}, {2000}, {900, 0, 3, 2000, 500}} {
			var all []record
			var inputs []mergeInput
			for _, size := range sizes {
				records := make([]record, size)
				for i := range records {
					records[i] = record{Key: cut(random, random.IntN(4)), Value: cut(random, random.IntN(100))}
					if i%400 == 399 {
						records[i] = record{Key: cut(random, 20_000), Value: cut(random, 70_000)}
					}
				}
				all = append(all, records...)
				inputs = append(inputs, streamOf(t, sorting.model(records), io.EOF))
			}
			if err := check(unsafesort.Merge(t.Context(), inputs, k.combine), k.model(all)); err != nil {
				t.Errorf("%s, inputs of %v: %v", k, sizes, err)
			}
		}
	}
}

func TestMergeYieldsAnInputsErrorAsItIs(t *testing.T) {
	long := sorting.model(ordinary(100_000, 1))
	for _, want := range []error{errors.New("broken"), io.ErrUnexpectedEOF, fmt.Errorf("cut: %w", io.EOF)} {
		for _, records := range [][]record{nil, long} {
			if err := mergeError(t.Context(), streamOf(t, long, io.EOF), streamOf(t, records, want)); err != want { //nolint:errorlint // not even wrapped
				t.Errorf("error %v, want %v", err, want)
			}
		}
	}
	err := mergeError(t.Context(), func() (_, _ []byte, _ error) { panic("mine") })
	if panicked, ok := errors.AsType[*unsafesort.PanicError](err); !ok || panicked.Value != "mine" {
		t.Errorf("a panic gives the error %v", err)
	}
}

// The records are so long that every place in a buffer is tried. Reading on would meet another error.
func TestMergeStopsAtAKeyOutOfOrder(t *testing.T) {
	for count := 1; count < 10; count++ {
		records := append(slices.Repeat([]record{{Key: []byte("b"), Value: noise[:5000]}}, count), words("a1")...)
		err := mergeError(t.Context(), streamOf(t, words("a1 c2"), io.EOF), streamOf(t, records, io.ErrClosedPipe))
		if want := fmt.Sprintf("record %d of input 2: its key is out of order", count+1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestMergeRefusesARecordThatIsTooLarge(t *testing.T) {
	half := make([]byte, partfile.MaxRecord/2)
	if err := mergeError(t.Context(), func() (_, _ []byte, _ error) { return half, half, nil }); !errors.Is(err, unsafesort.ErrRecordTooLarge) {
		t.Errorf("error %v", err)
	}
}

func TestMergeReadsLittleAheadAndEndsWithItsContext(t *testing.T) {
	const most = 16<<10/100 + 1
	var calls [2]int
	for range unsafesort.Merge(t.Context(), []mergeInput{endless(&calls[0]), endless(&calls[1])}, nil) {
		break
	}
	if slices.Max(calls[:]) > most {
		t.Errorf("the first record takes %v calls", calls)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	var last error
	for _, last = range unsafesort.Merge(ctx, []mergeInput{endless(&calls[0])}, nil) {
		cancel(io.EOF)
	}
	cancel(nil)
	if !errors.Is(last, io.EOF) || calls[0] > 2*most {
		t.Errorf("error %v after %d calls", last, calls[0])
	}
}
