// Package serde frames records, and compresses and sums them in the forms that Spark reads.
// docs/format.md gives the bytes.
package serde

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/tungsort/tungsort/internal/errs"
)

const (
	// HeaderSize is the size of the length that starts a frame.
	HeaderSize = 4
	// MaxRecord is the most bytes that follow the header. It keeps lengths apart from codec magics.
	MaxRecord = 512 << 20
	// ShortKey is the longest key whose length takes one byte.
	ShortKey = 0x7f
)

// Record is a record in pieces, which a frame holds back to back.
type Record struct {
	Key, Value []byte
	Keyed      bool // the frame starts with the key's length
}

// FrameSize is the size of the record's frame, or an error if that is past the limit.
func (r Record) FrameSize() (int, error) {
	size := int64(len(r.Key)) + int64(len(r.Value))
	if r.Keyed {
		size += int64(bits.Len(uint(len(r.Key))|1)+6) / 7
	}
	if size > MaxRecord {
		return 0, fmt.Errorf("%w: it has %d bytes", errs.ErrRecordTooLarge, size)
	}
	return HeaderSize + int(size), nil
}

// MaxPrefix is the most bytes that AppendPrefix appends.
const MaxPrefix = HeaderSize + binary.MaxVarintLen32

// AppendPrefix appends what precedes the key and value in the record's frame.
func (r Record) AppendPrefix(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	if r.Keyed {
		dst = binary.AppendUvarint(dst, uint64(len(r.Key)))
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-HeaderSize+len(r.Key)+len(r.Value)))
	return dst
}

// AppendFrame appends the frame of a record that is within the limit.
func (r Record) AppendFrame(dst []byte) []byte {
	return append(append(r.AppendPrefix(dst), r.Key...), r.Value...)
}

// FrameSize is the size of the frame that b starts with, if its header can be trusted.
func FrameSize(b []byte) int { return HeaderSize + int(binary.BigEndian.Uint32(b)) }

// FirstFrame returns the frame that b starts with, or nil if b does not hold all of it.
func FirstFrame(b []byte) []byte {
	if len(b) < HeaderSize {
		return nil
	}
	size := HeaderSize + uint64(binary.BigEndian.Uint32(b))
	if size > uint64(len(b)) {
		return nil
	}
	return b[:size]
}

// ErrKeyLength reports a frame that SplitKeyed refuses.
var ErrKeyLength = errs.Corruptf("a key's length does not fit its record")

// Key returns the key inside a whole frame, with the frame's capacity so that it can be read in words.
func Key(frame []byte) (key []byte, ok bool) {
	const start = HeaderSize + 1
	if len(frame) >= start {
		if size := int(frame[HeaderSize]); size <= ShortKey && size <= len(frame)-start {
			return frame[start : start+size], true
		}
	}
	return longKey(frame[HeaderSize:])
}

// TrustedKey is Key for a frame that this process has made, and small enough to be inlined.
func TrustedKey(frame []byte) []byte {
	size, i := 0, HeaderSize
	for shift := 0; ; shift += 7 {
		size |= int(frame[i]&ShortKey) << shift
		if i++; frame[i-1] <= ShortKey {
			return frame[i : i+size]
		}
	}
}

func longKey(body []byte) (key []byte, ok bool) {
	size, n := binary.Uvarint(body)
	if n <= 0 || size > uint64(len(body)-n) {
		return nil, false
	}
	return body[n:][:size], true
}

// SplitKeyed returns the key and value inside a whole frame. Neither can be appended to in place.
func SplitKeyed(frame []byte) (key, value []byte, ok bool) {
	body := frame[HeaderSize:]
	size, n := uint64(0), 1
	if len(body) > 0 && body[0] <= ShortKey {
		size = uint64(body[0])
	} else if size, n = binary.Uvarint(body); n <= 0 {
		return nil, nil, false
	}
	if body = body[n:]; size > uint64(len(body)) {
		return nil, nil, false
	}
	return body[:size:size], body[size:len(body):len(body)], true
}

// Split returns the key, which is nil unless keyed, and the value inside a whole frame.
func Split(frame []byte, keyed bool) (key, value []byte, ok bool) {
	if keyed {
		return SplitKeyed(frame)
	}
	return nil, frame[HeaderSize:len(frame):len(frame)], true
}
