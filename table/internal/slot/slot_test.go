package slot

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// The sizes lie on both sides of those at which a length takes another byte.
func TestSlotsAreReadAsWritten(t *testing.T) {
	rnd := testkit.Rand(0)
	var contents [][]byte
	var appended, opened []byte
	for _, size := range []int{0, 1, 127, 128, 0, 16383, 16384, 5} {
		content := make([]byte, size)
		for i := range content {
			content[i] = byte(rnd.Uint32())
		}
		contents, appended = append(contents, content), Append(appended, content)
		dst, start := Open(opened)
		opened = Close(append(dst, content...), start)
	}
	if !bytes.Equal(opened, appended) {
		t.Error("Open and Close write other bytes than Append")
	}
	value := slices.Concat(appended, []byte("rest"))
	for i, want := range contents {
		if got, rest := Cut(Skip(value, i)); !bytes.Equal(got, want) || !bytes.Equal(rest, Skip(value, i+1)) {
			t.Errorf("slot %d has %d bytes, and %d after it; want its %d", i, len(got), len(rest), len(want))
		}
	}
	if rest := Skip(value, len(contents)); string(rest) != "rest" {
		t.Errorf("after the slots: %.20q", rest)
	}
}

func TestOptionalSlotsKeepNilApartFromEmpty(t *testing.T) {
	for _, want := range [][]byte{nil, {}, bytes.Repeat([]byte("x"), Short-1), bytes.Repeat([]byte("x"), Short)} {
		got, rest := CutOptional(append(AppendOptional(nil, want), "rest"...))
		if !bytes.Equal(got, want) || (got == nil) != (want == nil) || string(rest) != "rest" {
			t.Errorf("%#v and then %q, want %#v", got, rest, want)
		}
	}
}
