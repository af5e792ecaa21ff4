package serde

import (
	"bytes"
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/tungsort/tungsort/internal/errs"
)

func TestSuffixedEndsEveryFrameAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stored, want []byte
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 100, SuffixedMemory - 9, 3 * SuffixedMemory}), 1, 20).Draw(t, "sizes") {
			value := bytes.Repeat([]byte{byte(len(stored))}, size)
			stored = Record{Value: value}.AppendFrame(stored)
			want = Record{Value: append(value, "tag"...)}.AppendFrame(want)
		}
		read := func(stored []byte) ([]byte, error) {
			s := Suffixed{Suffix: []byte("tag")}
			s.Reader.ResetAs(None, chunks(stored, rapid.IntRange(1, 9000).Draw(t, "chunk")), 0)
			return readAll(new(Reader), &s)
		}
		if got, err := read(stored); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %d bytes and %v, which differ from %d", len(got), err, len(want))
		}
		if _, err := read(stored[:len(stored)-1]); !errors.Is(err, errs.ErrCorrupt) {
			t.Fatalf("a cut frame gave %v", err)
		}
	})
}
