package serde

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
)

func FuzzFrames(f *testing.F) { fuzzCodec(f, None) }
func FuzzLZ4(f *testing.F)    { fuzzCodec(f, LZ4) }
func FuzzZstd(f *testing.F)   { fuzzCodec(f, Zstd) }
func FuzzSnappy(f *testing.F) { fuzzCodec(f, Snappy) }

// fuzzCodec takes each input both as a record to store and as stored bytes to read.
func fuzzCodec(f *testing.F, codec Codec) {
	f.Add(stream(codec, nil), uint8(0))
	f.Add(stream(codec, framed(nil, []byte("hello"))), uint8(2))
	f.Add(bytes.Repeat(stream(codec, framed(text(1, 300, 3), text(2, 40, 256))), 2), uint8(200))
	for _, stored := range forgeries() {
		if Detect(stored) == codec {
			f.Add(stored, uint8(9))
		}
	}
	encoder := Encoder{Codec: codec}
	var reader Reader
	f.Fuzz(func(t *testing.T, input []byte, step uint8) {
		chunk, raw := int(step)+1, framed(input, input)
		if got, err := readAll(&reader, chunks(encoder.Append(nil, raw, true, true), chunk)); err != nil || !bytes.Equal(got, raw) {
			t.Fatalf("came back as %q; error %v", got, err)
		}

		size, allocated, err := skim(input, chunk)
		if err != nil && !errors.Is(err, errs.ErrCorrupt) {
			t.Fatalf("error %v", err)
		}
		if allocated > allowance(input)+len(input)*maxExpansion(input) {
			t.Fatalf("%d bytes made %d be allocated", len(input), allocated)
		}
		if whole, _, wholeErr := skim(input, len(input)); (err == nil) != (wholeErr == nil) || err == nil && whole != size {
			t.Fatalf("in chunks: %d bytes, error %v; whole: %d bytes, error %v", size, err, whole, wholeErr)
		}
		if Detect(input) == None && err == nil && size != len(input) {
			t.Fatalf("read %d of %d bytes", size, len(input))
		}
	})
}

// maxExpansion bounds the allocations per stored byte: what it can really stand for, times the
// growth of a buffer.
func maxExpansion(stored []byte) int {
	return 10 * [...]int{None: 1, LZ4: lz4MaxRatio, Zstd: 32 << 10, Snappy: snappyMaxRatio}[Detect(stored)]
}

func FuzzKeyed(f *testing.F) {
	f.Add([]byte{}, []byte{})
	f.Add([]byte("key"), []byte("\x03keyvalue"))
	f.Add(make([]byte, 127), []byte("\x80"))
	f.Add(make([]byte, 128), []byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Add(make([]byte, 1<<14), []byte("\x02k"))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		record := Record{Key: key, Value: value, Keyed: true}
		frame := record.AppendFrame(nil)
		if size, err := record.FrameSize(); size != len(frame) || size != FrameSize(frame) || err != nil {
			t.Fatalf("a frame of %d bytes was to have %d; error %v", len(frame), size, err)
		}
		k, v, ok := Split(append(frame, "next"...)[:len(frame)], true)
		if !ok || !bytes.Equal(k, key) || !bytes.Equal(v, value) || cap(k) > len(k) || cap(v) > len(v) {
			t.Fatalf("came back as %q and %q", k, v)
		}
		if k, v, ok := SplitKeyed(framed(value)); ok && (len(k)+len(v) >= len(value) || !bytes.HasSuffix(value, append(k, v...))) {
			t.Fatalf("%q split into %q and %q", value, k, v)
		}
	})
}
