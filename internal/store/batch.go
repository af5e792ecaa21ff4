package store

import (
	"unsafe"

	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
)

// Format is how records are stored.
type Format struct {
	Codec    serde.Codec // never Default
	Checksum serde.Checksum
}

// Block is stored bytes that are whole streams of whole frames, so they can be copied undecoded.
type Block struct {
	Range
	Format Format
	Raw    int64     // the size of its frames
	File   *sys.File // nil if the kernel cannot copy the bytes
}

// A Span is the part of a batch that belongs to one block. Only a batch's first span can continue a
// block, and only its last can leave one open.
type Span struct {
	Partition   int32
	First, Last bool // it starts, and ends, its block
	Copied      bool // its bytes were stored already

	Start, End             int32 // in the batch's frames
	StoredStart, StoredEnd int32 // in its stored bytes, once it is encoded

	// Sum covers the block's last Summed stored bytes, which stand for Raw bytes of frames. A copied
	// block has all three in its last span, since they are known only for the whole.
	Sum         uint32
	Summed, Raw int64
}

const (
	spanSize = int(unsafe.Sizeof(Span{}))
	// bytesPerSpan is the size of block below which a batch runs out of spans before it is full.
	bytesPerSpan = 256
)

// BatchSize is the memory plan of a Batch.
type BatchSize struct {
	Frames int         // bytes: a multiple of 16 KiB
	Codec  serde.Codec // it can be encoded in this codec, and in None
}

// Memory is how many bytes NewBatch needs, and a multiple of 8.
func (s BatchSize) Memory() int { return s.Frames + s.spans()*spanSize + s.encoded() }

func (s BatchSize) spans() int { return s.Frames / bytesPerSpan }

func (s BatchSize) encoded() int {
	if s.Codec == serde.None {
		return 0
	}
	return (s.Codec.Bound(s.Frames, s.spans()) + 7) &^ 7
}

// A Batch is consecutive records on their way to a file or a reader, cut into blocks. One goroutine
// fills and encodes it, and another may then write it.
type Batch struct {
	Frames []byte
	Spans  []Span
	Stored []byte // set by Encode
	Tail   Block  // unless its size is 0, it follows the spans, has been checked, and is left to the kernel to copy

	own       []byte // what Frames starts as
	encoded   []byte
	blockSize int
}

// NewBatch returns a batch in size.Memory() bytes of memory, which is ready after a Reset.
func NewBatch(memory []byte, size BatchSize) Batch {
	spans := unsafe.Slice((*Span)(unsafe.Pointer(&memory[size.Frames])), size.spans()) // they hold no pointers
	encoded := memory[size.Frames+len(spans)*spanSize : size.Memory() : size.Memory()]
	return Batch{own: memory[:0:size.Frames], Spans: spans, encoded: encoded[:0]}
}

// Reset empties the batch. Its blocks will hold at most blockSize bytes, unless they are one item.
func (b *Batch) Reset(blockSize int) {
	b.Frames = b.own
	b.Spans = b.Spans[:0]
	b.Stored = nil
	b.Tail = Block{}
	b.blockSize = blockSize
}

// Room is how many more bytes the batch takes.
func (b *Batch) Room() int {
	if len(b.Spans) == cap(b.Spans) {
		return 0
	}
	return cap(b.Frames) - len(b.Frames)
}

// Space returns an empty slice to append whole frames of a partition to, and to pass to Keep. Its
// capacity is at least size, which must not be above Room.
func (b *Batch) Space(partition, size int) []byte {
	start := len(b.Frames)
	room := b.blockRoom(partition)
	if room < size {
		b.startSpan(partition)
		room = max(size, b.blockSize)
	}
	return b.Frames[start:start:min(start+room, cap(b.Frames))]
}

// Keep adds the frames that were appended to what Space returned.
func (b *Batch) Keep(frames []byte) {
	b.Frames = b.Frames[:len(b.Frames)+len(frames)]
	b.Spans[len(b.Spans)-1].End = int32(len(b.Frames))
}

// blockRoom is how many bytes of a partition can join the last span's block.
func (b *Batch) blockRoom(partition int) int {
	if len(b.Spans) == 0 {
		return 0
	}
	last := &b.Spans[len(b.Spans)-1]
	if int(last.Partition) != partition || last.Copied || !last.First {
		return 0
	}
	return b.blockSize - int(last.End-last.Start)
}

func (b *Batch) startSpan(partition int) *Span {
	start := int32(len(b.Frames))
	b.Spans = append(b.Spans, Span{Partition: int32(partition), First: true, Last: true, Start: start, End: start})
	return &b.Spans[len(b.Spans)-1]
}

// Add takes as much as fits of an item, which is whole frames, and returns how much that is. The
// batch must have room. The rest of the item goes first into the next batch, with continues set.
func (b *Batch) Add(partition int, item []byte, continues bool) int {
	size := min(len(item), b.Room())
	b.Keep(append(b.Space(partition, size), item[:size]...))
	span := &b.Spans[len(b.Spans)-1]
	span.First = !continues
	span.Last = size == len(item)
	return size
}

// Borrow makes an empty batch stand for whole frames, without a copy. It can be encoded only if they
// would have fitted.
func (b *Batch) Borrow(partition int, frame []byte) {
	b.startSpan(partition).End = int32(len(frame))
	b.Frames = frame
}

// Copy takes as much as fits of a block, past the done bytes that earlier batches took, and returns how much
// that is. The batch must have room, and the scanner must be at that place. The last part fails if the block
// is damaged.
func (b *Batch) Copy(block *Block, done int64, from *Scanner) (int, error) {
	size := int(min(block.Size-done, int64(b.Room())))
	bytes := b.Frames[len(b.Frames):][:size]
	if err := from.Read(bytes); err != nil {
		return 0, err
	}
	span := b.startSpan(block.Partition)
	span.Copied = true
	span.First = done == 0
	span.Last = done+int64(size) == block.Size
	if span.Last {
		span.Sum = block.Sum
		span.Summed = block.Size
		span.Raw = block.Raw
	}
	b.Keep(bytes)
	return size, nil
}

// Encode compresses and sums the spans that were not copied, and sets Stored.
func (b *Batch) Encode(format Format, encoder *serde.Encoder) {
	b.Stored = b.Frames
	if format.Codec == serde.None {
		for i := range b.Spans {
			span := &b.Spans[i]
			span.StoredStart, span.StoredEnd = span.Start, span.End
		}
	} else {
		encoder.Codec = format.Codec
		b.compress(encoder)
	}
	for i := range b.Spans {
		if span := &b.Spans[i]; !span.Copied {
			stored := b.Stored[span.StoredStart:span.StoredEnd]
			span.Sum = format.Checksum.Update(format.Checksum.Empty(), stored)
			span.Summed = int64(len(stored))
			span.Raw = int64(span.End - span.Start)
		}
	}
}

func (b *Batch) compress(encoder *serde.Encoder) {
	b.Stored = b.encoded
	for i := range b.Spans {
		span := &b.Spans[i]
		span.StoredStart = int32(len(b.Stored))
		if bytes := b.Frames[span.Start:span.End]; span.Copied {
			b.Stored = append(b.Stored, bytes...)
		} else {
			b.Stored = encoder.Append(b.Stored, bytes, span.First, span.Last)
		}
		span.StoredEnd = int32(len(b.Stored))
	}
}

// Extend adds a span to the range that it is the end of.
func (r *Range) Extend(span *Span, checksum serde.Checksum) {
	r.Size += int64(span.StoredEnd - span.StoredStart)
	switch {
	case span.Summed == r.Size:
		r.Sum = span.Sum
	case span.Summed > 0:
		r.Sum = checksum.Join(r.Sum, span.Sum, span.Summed)
	}
}

// AddRecord frames one record of any size into the batch, which must be empty, as a block of its own.
// It calls flush each time that the batch is full, and at the end.
func (b *Batch) AddRecord(partition int, record serde.Record, flush func() error) error {
	var prefix [serde.MaxPrefix]byte
	b.startSpan(partition)
	for _, piece := range [...][]byte{record.AppendPrefix(prefix[:0]), record.Key, record.Value} {
		for len(piece) > 0 {
			if b.Room() == 0 {
				b.Spans[0].Last = false
				if err := flush(); err != nil {
					return err
				}
				b.Reset(b.blockSize)
				b.startSpan(partition).First = false
			}
			size := min(len(piece), b.Room())
			b.Keep(append(b.Frames[len(b.Frames):], piece[:size]...))
			piece = piece[size:]
		}
	}
	return flush()
}
