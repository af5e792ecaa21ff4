package serde

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
)

// ErrMaxFrame means that a frame is larger than the memory that was set aside to read it.
var ErrMaxFrame = errors.New("a record is larger than was planned for")

// Reader reads the frames of one range after another. It trusts no length that it reads. The zero
// value is ready for a Reset, and must not be copied after one.
type Reader struct {
	// MaxFrame, unless it is 0, makes Next return ErrMaxFrame in place of allocating a larger frame.
	// Reset clears it.
	MaxFrame int

	raw     joiner
	decoder decoder
}

// Reset starts on stored bytes in any codec. largest is a frame size that is known to be real, or 0.
func (r *Reader) Reset(stored Chunks, largest int) {
	r.MaxFrame = 0
	d := &r.decoder
	d.codec, d.inStream, d.partial = Default, false, false
	d.stored = joiner{source: stored, spare: d.stored.spare, trusted: BlockSize}
	r.raw = joiner{source: d, room: r.raw.room, spare: r.raw.spare, trusted: largest}
}

// SetRoom gives the reader memory in which to put together the frames that lie in several chunks. It
// takes heap only for those that do not fit.
func (r *Reader) SetRoom(room []byte) { r.raw.room = room }

// ResetAs is like Reset, but may start at any block of a stream, where the codec cannot be detected.
func (r *Reader) ResetAs(codec Codec, stored Chunks, largest int) {
	r.Reset(stored, largest)
	if codec != Zstd { // each of its blocks starts with the magic, and detection sets up its decoder
		r.decoder.codec = codec
	}
}

// MayEndEarly lets the stored bytes end after any block of a stream, until the next Reset.
func (r *Reader) MayEndEarly() { r.decoder.partial = true }

// ResetFrames starts on frames that lie in memory, uncompressed.
func (r *Reader) ResetFrames(frames []byte) { r.raw.source, r.raw.rest = noChunks{}, frames }

type noChunks struct{}

func (noChunks) NextChunk() ([]byte, error) { return nil, io.EOF }

// Buffered returns the next frame if that takes no reading, and nil otherwise. Unlike Next, it
// leaves earlier frames valid.
func (r *Reader) Buffered() []byte {
	frame := r.Peek()
	r.Skip(frame)
	return frame
}

// Rest returns the bytes that can be had without reading. They start on a frame, and may end inside one.
func (r *Reader) Rest() []byte { return r.raw.rest }

// Skip moves past what Peek has returned, or past whole frames of Rest.
func (r *Reader) Skip(frame []byte) { r.raw.rest = r.raw.rest[len(frame):] }

// Peek is like Buffered, but stays before the frame.
func (r *Reader) Peek() []byte { return FirstFrame(r.raw.rest) }

// Next returns the next frame, which is valid until the next call, or io.EOF after the last.
func (r *Reader) Next() ([]byte, error) {
	if err := r.raw.more(); err != nil {
		return nil, err
	}
	if frame := r.Buffered(); frame != nil {
		return frame, nil
	}
	size, err := r.header()
	if err != nil {
		return nil, err
	}
	if r.MaxFrame > 0 && size > r.MaxFrame {
		return nil, ErrMaxFrame
	}
	r.raw.start(size)
	r.raw.joined = binary.BigEndian.AppendUint32(r.raw.joined, uint32(size-HeaderSize))
	if err := r.raw.join(size); err != nil {
		return nil, err
	}
	return r.raw.joined, nil
}

// header reads the start of a frame, and returns the frame's size.
func (r *Reader) header() (int, error) {
	header, err := r.raw.take(HeaderSize)
	if err != nil {
		return 0, err
	}
	size := binary.BigEndian.Uint32(header)
	if size > MaxRecord {
		return 0, errLength(size)
	}
	return HeaderSize + int(size), nil
}

// Discard drops up to size decoded bytes. If the range ends first, it returns how many are left to drop.
func (r *Reader) Discard(size int64) (left int64, err error) {
	for size > 0 {
		if err := r.raw.more(); err == io.EOF {
			break
		} else if err != nil {
			return size, err
		}
		dropped := min(size, int64(len(r.raw.rest)))
		r.raw.rest = r.raw.rest[dropped:]
		size -= dropped
	}
	return size, nil
}

// Largest reads the rest of the range without holding a frame, and returns the size of the largest.
func (r *Reader) Largest() (largest int, err error) {
	for {
		for frame := r.Buffered(); frame != nil; frame = r.Buffered() {
			largest = max(largest, len(frame))
		}
		size, err := r.DiscardFrame()
		if err == io.EOF {
			return largest, nil
		} else if err != nil {
			return 0, err
		}
		largest = max(largest, size)
	}
}

// DiscardFrame drops the next frame without holding it, and returns its size or io.EOF.
func (r *Reader) DiscardFrame() (size int, err error) {
	if err := r.raw.more(); err != nil {
		return 0, err
	}
	if size, err = r.header(); err != nil {
		return 0, err
	}
	left, err := r.Discard(int64(size - HeaderSize))
	if err == nil && left > 0 {
		err = ErrCut
	}
	return size, err
}

// Keep returns the latest frame in a buffer of the heap that Next does not reuse. It takes spare in
// exchange, which saves copying a frame that was too large for a chunk.
func (r *Reader) Keep(frame, spare []byte) []byte {
	if own := r.raw.spare; cap(own) > 0 && &own[:1][0] == &frame[0] {
		r.raw.spare = spare
		return frame
	}
	return append(spare[:0], frame...)
}

// Recycle ends the reader, and lets another one use its heap. No frame of it may still be in use.
func (r *Reader) Recycle() {
	Recycle(r.raw.spare)
	r.raw = joiner{}
}

// decoder turns stored bytes into chunks of frames.
type decoder struct {
	stored   joiner
	codec    Codec // Default until the first bytes are seen
	block    []byte
	inStream bool // an LZ4 stream awaits its end mark
	partial  bool // it may lack that
	zstd     *zstd.Decoder
	feed     zstdFeed
}

func (d *decoder) NextChunk() ([]byte, error) {
	switch d.codec {
	case Default:
		return nil, d.detect()
	case LZ4:
		return d.nextLZ4()
	case Zstd:
		return d.nextZstd()
	case Snappy:
		return d.nextSnappy()
	}
	err := d.stored.more()
	chunk := d.stored.rest
	d.stored.rest = nil
	return chunk, err
}

func (d *decoder) detect() error {
	s := &d.stored
	if err := s.more(); err != nil {
		return err
	}
	if len(s.rest) < HeaderSize { // rare enough to copy the next chunk for
		head, err := s.take(HeaderSize)
		if err != nil {
			return err
		}
		s.rest = append(head[:HeaderSize:HeaderSize], s.rest...)
		s.spare = nil
	}
	if d.codec = Detect(s.rest); d.codec == Zstd {
		return d.startZstd()
	}
	return nil
}

func (d *decoder) blockOf(size int) []byte {
	if size > cap(d.block) {
		d.block = make([]byte, max(size, min(2*cap(d.block), BlockSize)))
	}
	return d.block[:size]
}
