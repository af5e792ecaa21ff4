package merge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/testkit"
)

// parse makes a record of each word, whose first byte is the key.
func parse(words string) (records []Record) {
	for word := range bytes.FieldsSeq([]byte(words)) {
		records = append(records, Record{Key: word[:1], Value: word[1:]})
	}
	return records
}

// trickle gives three bytes at a time, so that every frame lies in several chunks.
type trickle struct{ bytes.Buffer }

func (t *trickle) NextChunk() ([]byte, error) {
	if t.Len() == 0 {
		return nil, io.EOF
	}
	return t.Next(3), nil
}

func TestPiped(t *testing.T) {
	errCompare := errors.New("no order")
	for _, c := range []struct {
		inputs  []string
		compare InputCompare
		combine CombineFunc
		want    string // each record, then its input
		err     error
	}{
		{inputs: []string{"a1 c2", "", "b3 c4"}, want: "a1@0 b3@2 c2@0 c4@2"},
		{inputs: []string{"a1 c2", "b3 c4 c5"}, combine: concatenate, want: "a1@0 b3@1 c245@0"},
		{inputs: []string{"a1 c2 b3"}, want: "a1@0", err: errs.ErrMismatch},
		{inputs: []string{"a1", "b2"}, compare: func(int, []byte, int, []byte) (int, error) { return 0, errCompare }, err: errCompare},
		{inputs: []string{"a1 b2", "a3"}, compare: func(i int, _ []byte, j int, _ []byte) (int, error) { return j - i, nil }, want: "a3@1 a1@0 b2@0"},
	} {
		var inputs []serde.Chunks
		for _, words := range c.inputs {
			input := new(trickle)
			for _, r := range parse(words) {
				input.Write(appendFrame(nil, r))
			}
			inputs = append(inputs, input)
		}
		var got []string
		var failure error
		for r, err := range Piped(t.Context(), inputs, c.compare, c.combine) {
			if failure = err; err == nil {
				got = append(got, fmt.Sprintf("%s%s@%d", r.Key, r.Value, r.Partition))
			}
		}
		if strings.Join(got, " ") != c.want || !errors.Is(failure, c.err) {
			t.Errorf("%q: got %q and error %v, want %q and %v", c.inputs, got, failure, c.want, c.err)
		}
	}
}

// A reading has no budget to spare.
type reading struct {
	records []Record
	next    int
	closed  bool
	again   []*reading
}

func (r *reading) Start() error    { return nil }
func (r *reading) Retain()         {}
func (r *reading) Pass()           {}
func (r *reading) Hold(int64) bool { return false }
func (r *reading) Close()          { r.closed = true }

func (r *reading) Next() (Record, error) {
	if r.next == len(r.records) {
		return Record{}, io.EOF
	}
	r.next++
	return r.records[r.next-1], nil
}

func (r *reading) Again(_ context.Context, key []byte) *reading {
	again := &reading{records: r.records, next: slices.IndexFunc(r.records, func(r Record) bool { return bytes.Equal(r.Key, key) })}
	r.again = append(r.again, again)
	return again
}

func TestJoinRereadsOnlyValuesThatItCannotKeep(t *testing.T) {
	for padding, rereads := range map[int]int{0: 0, keptFree: 1} {
		left := &reading{records: parse("a1 c2 c3 d4 f5")}
		right := &reading{records: parse("b6 c7" + strings.Repeat(".", padding) + " c8 d9 e0")}
		var got strings.Builder
		note := func(l, r []byte) error {
			_, err := fmt.Fprintf(&got, "%.1s-%.1s ", l, r)
			return err
		}
		testkit.Must(t, RunJoin(t.Context(), Join{
			Both:      func(l *Record, r []byte) error { return note(l.Value, r) },
			LeftOnly:  func(l *Record) error { return note(l.Value, nil) },
			RightOnly: func(r *Record) error { return note(nil, r.Value) },
		}, left, right))
		if want := "1- -6 2-7 2-8 3-7 3-8 4-9 -0 5- "; got.String() != want || len(right.again) != rereads {
			t.Errorf("got %q with %d rereads, want %q with %d", got.String(), len(right.again), want, rereads)
		}
		if slices.ContainsFunc(append(right.again, left, right), func(r *reading) bool { return !r.closed }) {
			t.Error("a reading is still open")
		}
	}
}
