package serde

import (
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
)

// mixedFrames are short records that make a codec use all its ways of storing a block.
func mixedFrames() (frames []byte) {
	for _, alphabet := range []int{1, 2, 4, 16, 256} {
		for value := range slices.Chunk(text(1, 2*BlockSize, alphabet), 100) {
			frames = append(frames, framed(value)...)
		}
	}
	return frames
}

// checkHeld fails if what build returns holds more heap than is declared for it.
func checkHeld[T any](t *testing.T, declared int, build func() *T) {
	const copies, itself = 8, 1 << 10
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	build() // libraries make their shared tables on first use
	live()  // and one collection only ages what they pool
	measure := func() int {
		before := live()
		var built [copies]*T
		for i := range built {
			built[i] = build()
		}
		defer runtime.KeepAlive(&built)
		return (live() - before) / copies
	}
	// The runtime takes several KiB of heap when it starts a thread. That passes, and a real excess stays.
	held := measure()
	for try := 0; try < 4 && held > declared+itself; try++ {
		live()
		held = measure()
	}
	runtime.KeepAlive(build) // with the input that it holds
	if t.Logf("holds %d bytes of %d", held, declared); held > declared+itself {
		t.Fail()
	}
}

func TestEncoderMemory(t *testing.T) {
	raw := mixedFrames()
	forEachCodec(t, func(t *testing.T, codec Codec) {
		dst := make([]byte, 0, codec.Bound(len(raw), 1))
		checkHeld(t, codec.EncoderMemory(), func() *Encoder {
			encoder := &Encoder{Codec: codec}
			encoder.Append(dst, raw, true, true)
			return encoder
		})
	})
}

func TestDecoderMemory(t *testing.T) {
	raw := mixedFrames()
	forEachCodec(t, func(t *testing.T, codec Codec) {
		for _, blockSize := range []int{16 << 10, BlockSize} {
			var stored []byte
			encoder := Encoder{Codec: codec}
			for block := range slices.Chunk(raw, blockSize) {
				stored = encoder.Append(stored, block, true, true)
			}
			source := chunks(nil, 4096)
			checkHeld(t, codec.DecoderMemory(blockSize), func() *Reader {
				source.rest = stored
				reader := new(Reader)
				_, err := readAll(reader, source)
				testkit.Must(t, err)
				return reader
			})
		}
	})
}

func TestBoundIsEnough(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec Codec) {
		encoder := Encoder{Codec: codec}
		for _, size := range []int{1, 20, 255, 4000, BlockSize, 4*BlockSize + 1} {
			for _, pieces := range []int{1, 5} {
				piece, room := text(1, size, 256), make([]byte, 0, codec.Bound(pieces*size, pieces))
				dst := room
				for range pieces {
					dst = encoder.Append(dst, piece, true, true)
				}
				if &dst[0] != &room[:1][0] {
					t.Errorf("%d pieces of %d bytes outgrew %d", pieces, size, cap(room))
				}
			}
		}
	})
}

// skim reads a range, and returns how many bytes its frames have and how many were allocated.
func skim(stored []byte, chunk int) (size, allocated int, err error) {
	source := chunks(stored, chunk)
	allocated = testkit.Allocated(func() {
		var reader Reader
		for reader.Reset(source, 0); err == nil; {
			var frame []byte
			frame, err = reader.Next()
			size += len(frame)
		}
	})
	if err == io.EOF {
		err = nil
	}
	return size, allocated, err
}

// forgeries claim far more bytes than they have.
func forgeries() map[string][]byte {
	lz4 := func(method byte, payloadSize, rawSize int) []byte {
		header := appendLZ4Header(nil, method, payloadSize, rawSize, 1)
		header[8] |= 0x0f
		return append(header, "payload"...)
	}
	snappy := func(size uint32, payload []byte) []byte {
		return append(binary.BigEndian.AppendUint32([]byte(snappyHeader), size), payload...)
	}
	forged := map[string][]byte{
		"lz4 stored size":     lz4(lz4Stored, 32<<20, 32<<20),
		"lz4 payload size":    lz4(lz4Compressed, 32<<20, 32<<20),
		"lz4 raw size":        lz4(lz4Compressed, 7, 32<<20),
		"lz4 negative sizes":  lz4(lz4Stored, -1, -1),
		"snappy chunk size":   snappy(32<<20, []byte("payload")),
		"snappy negative":     snappy(1<<31, []byte("payload")),
		"snappy decoded size": snappy(4, binary.AppendUvarint(nil, 32<<20)),
		"zstd window":         []byte(zstdMagic + "\x00\xa0\x08\x00\x00x"),
		"zstd largest window": []byte(zstdMagic + "\x00\x68\x08\x00\x00x"),
		"zstd content size":   []byte(zstdMagic + "\xa0\x00\x00\x00\x40\x08\x00\x00x"),
		"zstd skipped size":   append(stream(Zstd, framed(nil)), "\x50\x2a\x4d\x18\xff\xff\xff\x7fx"...),
	}
	for _, codec := range codecs {
		forged[CodecNames[codec]+" record size"] = stream(codec, []byte("\x20\x00\x00\x00payload"))
		forged[CodecNames[codec]+" negative record size"] = stream(codec, []byte("\xff\xff\xff\xffpayload"))
	}
	return forged
}

// allowance is what reading may allocate before any bytes have earned it.
func allowance(stored []byte) int {
	if Detect(stored) == Zstd {
		return zstdMaxWindow + 2<<20
	}
	return 256 << 10
}

func TestAForgedLengthMakesNoLargeAllocation(t *testing.T) {
	for name, stored := range forgeries() {
		if _, allocated, err := skim(stored, 16); !errors.Is(err, errs.ErrCorrupt) || allocated > allowance(stored) {
			t.Errorf("%s: allocated %d bytes; error %v", name, allocated, err)
		}
	}
}
