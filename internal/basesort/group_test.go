package basesort

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/internal/typed"
)

// spreadOverRuns returns a sorter in which each of that many runs has a value of one key.
func spreadOverRuns(t *testing.T, opts Options[string], runs int, value string) *Sorter[string] {
	opts.SpillAfter = 1
	opts.Config = runset.Config{TempDir: t.TempDir(), Workers: 1}
	s, done := open(t, 64<<20, opts)
	t.Cleanup(done)
	for range runs {
		testkit.Must(t, s.Update(0, []byte("key"), func(string, bool) string { return value }))
	}
	return s
}

func TestAMergeDecodesEachValueOnceAndCopiesLittle(t *testing.T) {
	const runs, size, levels = 64, 1000, 6
	var encoded, decoded, copied int
	values := typed.Custom(
		func(dst []byte, text string) ([]byte, error) {
			encoded += len(text)
			return append(dst, text...), nil
		},
		func(src []byte) (string, error) {
			decoded += len(src)
			return string(src), nil
		})
	counting := func(older, newer string) string {
		copied += len(older) + len(newer)
		return older + newer
	}
	s := spreadOverRuns(t, Options[string]{Values: values, Merge: counting}, runs, strings.Repeat("v", size))
	read := 0
	for record, err := range s.Records(t.Context()) {
		testkit.Must(t, err)
		read += len(record.Value)
	}
	// A value is serialized for its run, and again as a part of the result.
	if total := runs * size; read != total || encoded != 2*total || decoded != total || copied > 2*levels*total {
		t.Errorf("of %d bytes, %d were read, %d encoded, %d decoded and %d copied", total, read, encoded, decoded, copied)
	}
	encoded, decoded, read = 0, 0, 0
	for pair, err := range s.Drain(t.Context()) {
		testkit.Must(t, err)
		read += len(pair.Value)
	}
	if read != runs*size || encoded != 0 || decoded != read {
		t.Errorf("%d bytes were drained, %d encoded and %d decoded", read, encoded, decoded)
	}
}

func TestAPanicInMergeEndsAReadingWithAnError(t *testing.T) {
	s := spreadOverRuns(t, Options[string]{Values: typed.String(), Merge: func(string, string) string { panic("merge") }}, 2, "v")
	var got []error
	for _, err := range s.Drain(t.Context()) {
		got = append(got, err)
	}
	if _, blamed := errors.AsType[*errs.PanicError](errors.Join(got...)); len(got) != 1 || !blamed {
		t.Errorf("drained %v", got)
	}
	_, err := s.WriteData(t.Context(), io.Discard)
	if _, blamed := errors.AsType[*errs.PanicError](err); !blamed {
		t.Errorf("writing gave %v", err)
	}
}
