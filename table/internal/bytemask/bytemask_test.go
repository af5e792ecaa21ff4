package bytemask

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// check compares both twins of both functions with a loop over the bytes.
func check(t *testing.T, text []byte, low, high byte) {
	t.Helper()
	want, wantOffsets := make([]uint64, Words(len(text))), []uint16{7}
	for i, c := range text {
		if low <= c && c <= high {
			want[i/Size] |= 1 << (i % Size)
			wantOffsets = append(wantOffsets, uint16(i))
		}
	}
	got := slices.Repeat([]uint64{1<<64 - 1}, len(want))
	if Between(got, text, low, high); !slices.Equal(got, want) {
		t.Fatalf("%d to %d: got %x, want %x", low, high, got, want)
	}
	whole := len(text) / Size
	clear(got)
	if betweenPlain(got[:whole], text, low, high-low+1); !slices.Equal(got[:whole], want[:whole]) {
		t.Fatalf("%d to %d: the plain twin gives %x, want %x", low, high, got, want)
	}
	if got := AppendOffsets([]uint16{7}, want); !slices.Equal(got, wantOffsets) {
		t.Fatalf("the offsets are %d, want %d", got, wantOffsets)
	}
	room := make([]uint16, len(want)*Size)
	if got := room[:offsetsPlain(room, want, 0)]; !slices.Equal(got, wantOffsets[1:]) {
		t.Fatalf("the plain twin's offsets are %d, want %d", got, wantOffsets[1:])
	}
}

func TestEveryRangeAmongEveryByte(t *testing.T) {
	text := make([]byte, 256+Size+9)
	for i := range text {
		text[i] = byte(i * 77)
	}
	for low := range 256 {
		for high := low; high < min(low+127, 256); high++ {
			check(t, text, byte(low), byte(high))
		}
	}
}

func TestLargestOffsets(t *testing.T) {
	check(t, bytes.Repeat([]byte{','}, MaxOffsets), ',', ',')
	check(t, append(make([]byte, MaxOffsets-1), ','), ',', ',')
}

func FuzzTwinsAgree(f *testing.F) {
	f.Add(bytes.Repeat([]byte("\n\x0b\x8a\n\n\t\x00\xff seven\n"), 90), byte('\n'), byte(0))
	f.Add([]byte("\x00\x1f \x80"), byte(0), byte(31))
	f.Fuzz(func(t *testing.T, text []byte, low, more byte) {
		check(t, text[:min(len(text), MaxOffsets)], low, low+min(more%127, 255-low))
	})
}
