package unchecked

import (
	"bytes"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestCopiesTouchOnlyTheirBytes(t *testing.T) {
	for size := 8; size <= 32; size++ {
		src, got, want := []byte("abcdefghijklmnopqrstuvwxyz0123456789")[:size], make([]byte, 40), make([]byte, 40)
		copy(want[3:], src)
		if size <= 16 {
			To(got).Add(3).Copy8(src)
		} else {
			To(got).Add(3).Copy16(src)
		}
		if !bytes.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestByteOrder(t *testing.T) {
	p := To(make([]byte, 13)).Add(1)
	p.SetLength(0x01020304)
	p.Add(4).SetWord(0x0c0b0a0908070605)
	if got := p.Slice(12); string(got) != "\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c" || p.Length() != 0x01020304 ||
		p.Word() != 0x0807060504030201 || *p.Byte() != 1 {
		t.Errorf("got %x", got)
	}
}

func TestPublishWritesOneWord(t *testing.T) {
	words := [3]uint32{1, 2, 3}
	if Publish(&words[1], 1<<31+5); words != [3]uint32{1, 1<<31 + 5, 3} {
		t.Errorf("got %x", words)
	}
}
