package serde

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/tungsort/tungsort/internal/errs"
)

// These describe snappy-java's stream.
const (
	snappyHeader   = "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"
	snappyMaxRatio = 22 // three bytes copy at most 64
	snappyMaxChunk = 32 << 20
)

func appendSnappy(dst, raw []byte) []byte {
	dst = slices.Grow(dst, 4+s2.MaxEncodedLen(len(raw)))
	size := len(s2.EncodeSnappy(dst[len(dst)+4:cap(dst)], raw))
	dst = binary.BigEndian.AppendUint32(dst, uint32(size))
	return dst[:len(dst)+size]
}

func (d *decoder) nextSnappy() ([]byte, error) {
	if err := d.stored.more(); err != nil {
		return nil, err
	}
	head, err := d.stored.take(4)
	if err != nil {
		return nil, err
	}
	if string(head) == snappyHeader[:4] {
		rest, err := d.stored.take(len(snappyHeader) - 4)
		if err == nil && string(rest) != snappyHeader[4:] {
			err = errs.Corruptf("bad snappy stream header")
		}
		return nil, err
	}
	size := binary.BigEndian.Uint32(head)
	if size > snappyMaxChunk {
		return nil, errs.Corruptf("a snappy chunk claims %d bytes", size)
	}
	payload, err := d.stored.take(int(size))
	if err != nil {
		return nil, err
	}
	rawSize, err := s2.DecodedLen(payload)
	if err != nil || rawSize > min(len(payload)*snappyMaxRatio, snappyMaxChunk) {
		return nil, errs.Corruptf("bad snappy block length")
	}
	raw, err := s2.Decode(d.blockOf(rawSize), payload)
	if err != nil {
		return nil, errs.Corruptf("bad snappy block")
	}
	return raw, nil
}
