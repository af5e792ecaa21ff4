package serde

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/pierrec/lz4/v4"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/lz4block"
)

// These describe lz4-java's block stream.
const (
	lz4Magic      = "LZ4Block"
	lz4HeaderSize = len(lz4Magic) + 13
	lz4Stored     = 0x10
	lz4Compressed = 0x20
	lz4SizeLevel  = 6   // log2(BlockSize) - 10
	lz4MaxRatio   = 255 // one byte of a match's length stands for no more
)

// LZ4EndSize is the size of the block that ends a stream.
const LZ4EndSize = lz4HeaderSize

// IsLZ4End reports whether that many bytes are such a block.
func IsLZ4End(block []byte) bool {
	return string(block[:len(lz4Magic)]) == lz4Magic && [12]byte(block[len(lz4Magic)+1:]) == [12]byte{}
}

func lz4Sum(raw []byte) uint32 { return xxh32(raw, 0x9747b28c) & 0x0fffffff }

func appendLZ4Header(dst []byte, method byte, payloadSize, rawSize int, sum uint32) []byte {
	dst = append(append(dst, lz4Magic...), method|lz4SizeLevel)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(payloadSize))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(rawSize))
	return binary.LittleEndian.AppendUint32(dst, sum)
}

func (e *Encoder) appendLZ4(dst, raw []byte) []byte {
	if e.lz4 == nil {
		e.lz4 = new(lz4block.Encoder)
	}
	bound := lz4block.Bound(len(raw))
	dst = slices.Grow(dst, lz4HeaderSize+bound)
	payload := dst[len(dst):cap(dst)][lz4HeaderSize:][:bound]
	method := byte(lz4Compressed)
	size := e.lz4.Compress(payload, raw)
	if size >= len(raw) {
		method, size = lz4Stored, copy(payload, raw)
	}
	dst = appendLZ4Header(dst, method, size, len(raw), lz4Sum(raw))
	return dst[:len(dst)+size]
}

func (d *decoder) nextLZ4() ([]byte, error) {
	if err := d.stored.more(); err != nil {
		if err == io.EOF && d.inStream && !d.partial {
			return nil, errs.Corruptf("an LZ4 stream has no end mark: %w", io.ErrUnexpectedEOF)
		}
		return nil, err
	}
	header, err := d.stored.take(lz4HeaderSize)
	if err != nil {
		return nil, err
	}
	method, maxSize := header[8]&0xf0, int64(1)<<(10+header[8]&0x0f)
	payloadSize := int64(binary.LittleEndian.Uint32(header[9:]))
	rawSize := int64(binary.LittleEndian.Uint32(header[13:]))
	sum := binary.LittleEndian.Uint32(header[17:])
	plausible := method == lz4Stored && payloadSize == rawSize ||
		method == lz4Compressed && rawSize > 0 && rawSize <= payloadSize*lz4MaxRatio && payloadSize <= 2*maxSize
	if string(header[:8]) != lz4Magic || !plausible || rawSize > maxSize || rawSize == 0 && sum != 0 {
		return nil, errs.Corruptf("bad LZ4 block header")
	}
	if d.inStream = rawSize > 0; !d.inStream {
		return nil, nil
	}
	raw, err := d.stored.take(int(payloadSize))
	if err != nil {
		return nil, err
	}
	if method == lz4Compressed {
		payload := raw
		raw = d.blockOf(int(rawSize))
		if n, err := lz4.UncompressBlock(payload, raw); err != nil || n != len(raw) {
			return nil, errs.Corruptf("bad LZ4 block")
		}
	}
	if lz4Sum(raw) != sum {
		return nil, errs.Corruptf("an LZ4 block's checksum differs")
	}
	return raw, nil
}
