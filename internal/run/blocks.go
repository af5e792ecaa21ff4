package run

import (
	"bytes"
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/sys"
)

const (
	// minScanBuffer is the least that a file is read through.
	minScanBuffer = 8 << 10
	// firstRead is how much a scan reads at first, if its buffer has the room. Its caller may stop early.
	firstRead = 1 << 20
	// readGrowth is how many times more a read may take than all before it.
	readGrowth = 4
)

// Blocks is a run in a file that has fences: an extent, or a seekable output.
type Blocks struct {
	Summary
	Tree    Tree
	Data    io.ReaderAt
	File    *sys.File // Data, if the kernel can copy from it
	Name    string    // of Data, for errors
	Format  store.Format
	ByKey   bool // its fences have keys
	Trusted bool // this process wrote it, so Largest bytes may be allocated before they have been read

	maxBuffer int64 // see store.Checking; 0 where reading a block twice is cheap
	remote    bool
}

// Info implements Run.
func (b *Blocks) Info() Info {
	// A reader by key checks a block before it decodes it, and so reads one twice that does not fit.
	// Compressed spills put up with that in the tightest budgets, since their decoders take so much.
	buffer := 0
	if b.ByKey && (b.Format.Codec == serde.None || !b.Trusted) {
		buffer = b.Format.Codec.Bound(b.Grain, 1)
	}
	nodes := 0
	if b.longestKey > shortFenceKey { // the heap holds a node that outgrows the buffer, and one more key
		nodes = NodeSize + 8*b.longestKey
	}
	return Info{
		Size: b.Size, Largest: b.Largest, Grain: b.Grain, LongKeys: b.LongKeys, Remote: b.remote,
		Buffer:  NodeSize + max(min(buffer, store.ScanBuffer), minScanBuffer),
		Decoder: nodes + b.Format.Codec.DecoderMemory(min(max(b.Grain, b.Largest), serde.BlockSize)),
	}
}

// CostliestExtent describes the extent with that grain that takes the most memory to read. Records larger
// than a block are left out, since a merge can leave those to the heap.
func CostliestExtent(format store.Format, byKey bool, grain int) Info {
	b := Blocks{Summary: Summary{Grain: grain, Largest: serde.BlockSize}, Format: format, ByKey: byKey, Trusted: true}
	if byKey {
		b.longestKey = maxFenceKey
	}
	return b.Info()
}

// Fences implements Fenced.
func (b *Blocks) Fences(ctx context.Context, span Span, stride int64, buffer []byte) (FenceWalk, error) {
	fences := &treeCursor{ctx: ctx, tree: &b.Tree, buffer: buffer}
	var fence, skipped Fence
	var key []byte
	return func() (*Fence, error) {
		for {
			if err := fences.next(&fence); err != nil {
				return nil, err
			}
			if fence.Partition >= span.From.Partition {
				break
			}
		}
		if !b.mayPrecede(&fence, &span) {
			return nil, io.EOF
		}
		key = append(key[:0], fence.Key...) // reading the next fence may overwrite it
		fence.Key = key
		for fence.Raw < stride {
			rest, err := fences.peek(&skipped)
			if err != nil && err != io.EOF {
				return nil, err
			}
			if err != nil || !b.mayPrecede(&skipped, &span) {
				break
			}
			fences.rest = rest
			fence.Raw += skipped.Raw
		}
		return &fence, nil
	}, b.seek(ctx, fences, &span)
}

// seek moves to the last block that starts before the span does, or at its offset.
func (b *Blocks) seek(ctx context.Context, fences *treeCursor, span *Span) error {
	return fences.seek(func(f *Fence) (bool, error) {
		if f.First <= span.Offset {
			return true, nil
		}
		if !f.Cut || f.Partition != span.From.Partition || span.From.Key == nil ||
			span.Compare == nil && !bytes.HasPrefix(span.From.Key, f.Key) {
			return span.Compare.Before(f.Partition, f.Key, span.From), nil
		}
		key, err := b.keyAt(ctx, f.First)
		return err == nil && span.Compare.Keys(key, span.From.Key) < 0, err
	})
}

// keyAt reads the whole key of the record at an offset.
func (b *Blocks) keyAt(ctx context.Context, offset int64) ([]byte, error) {
	var reader serde.Reader
	source := b.NewSource(make([]byte, b.Info().Buffer))
	_, lead, err := source.Seek(ctx, Span{Offset: offset, To: Bound{Partition: store.MaxPartitions}, ByKey: true})
	if err == nil {
		_, err = source.Next()
	}
	if err == nil {
		source.Open(&reader)
		_, err = reader.Discard(lead)
	}
	var frame []byte
	if err == nil {
		frame, err = reader.Next()
	}
	if err != nil {
		return nil, source.Locate(serde.CutAtEOF(err))
	}
	key, ok := serde.Key(frame)
	if !ok {
		return nil, source.Locate(serde.ErrKeyLength)
	}
	return key, nil
}

// mayPrecede reports whether a block may start before the end of a span.
func (*Blocks) mayPrecede(f *Fence, span *Span) bool {
	if f.Cut && f.Partition == span.To.Partition && span.Compare != nil { // in byte order, a key's start is never after it
		return span.To.Key != nil
	}
	return span.Compare.Before(f.Partition, f.Key, span.To)
}

// NewSource implements Run.
func (b *Blocks) NewSource(buffer []byte) Source {
	s := &blockSource{run: b, fences: treeCursor{tree: &b.Tree, buffer: buffer[:NodeSize]}, room: int64(len(buffer) - NodeSize)}
	s.scanner = store.NewScanner(context.Background(), b.Name, b.Data, b.Format.Checksum, buffer[NodeSize:])
	s.scanner.MaxBuffer = b.maxBuffer
	return s
}

// blockSource reads a partition as one range in a span by key, and otherwise each block as one.
type blockSource struct {
	run     *Blocks
	span    Span
	fences  treeCursor
	scanner store.Scanner // keeps its bytes through a Seek
	room    int64         // the size of its buffer
	read    int64         // the stored bytes from the Seek to the current block
	block   store.Block   // the current one
	fence   Fence         // scratch
}

func (s *blockSource) Seek(ctx context.Context, span Span) (offset, lead int64, err error) {
	s.span = span
	s.fences.ctx = ctx
	s.scanner.Restart(ctx)
	if s.run.Format.Codec == serde.LZ4 && !span.ByKey {
		s.scanner.LZ4 = store.TrustLZ4
	}
	s.read = 0
	s.block = store.Block{Format: s.run.Format, File: s.run.File}
	if err := s.run.seek(ctx, &s.fences, &span); err != nil {
		return 0, 0, err
	}
	for f := &s.fence; ; {
		rest, err := s.fences.peek(f)
		if err == io.EOF {
			return s.run.Size, 0, nil
		}
		if err != nil {
			return 0, 0, err
		}
		if f.Partition >= span.From.Partition && f.First+f.Raw > span.Offset {
			offset = max(f.First, span.Offset)
			return offset, f.Lead + offset - f.First, nil
		}
		s.fences.rest = rest
	}
}

func (s *blockSource) Next() (int, error) {
	if err := s.fences.next(&s.fence); err != nil {
		return 0, err
	}
	return s.fence.Partition, s.Locate(s.enter())
}

// enter makes the block of s.fence the current one.
func (s *blockSource) enter() error {
	previous := s.block.Range
	s.block.Range = s.fence.Range
	s.block.Raw = s.fence.Raw
	s.scanner.Enter(s.block.Range)
	s.read += previous.Size
	if s.scanner.Holds(s.block.Range) {
		return nil
	}
	s.scanner.ReadUpTo(s.readAhead())
	if s.span.LooksBack && previous.Size > 0 && s.scanner.Holds(previous) && s.block.Offset+s.block.Size-previous.Offset <= s.room {
		return s.scanner.Load(previous.Offset)
	}
	return nil
}

// readAhead is where the bytes end that are worth reading with the current block. Reads grow with what has been
// read, and one that may be for a lookup starts with two blocks.
func (s *blockSource) readAhead() int64 {
	start, grown := s.block.Offset, readGrowth*s.read
	most := max(grown, firstRead)
	if s.span.From.Key != nil && s.span.To.Key == nil {
		most = grown
	}
	end := start + s.block.Size
	var f Fence
	for rest := s.fences.rest; len(rest) > 0; end += f.Size {
		rest = s.fences.parse(&f, rest, true)
		size, isSecond := end+f.Size-start, end == start+s.block.Size
		if f.Offset != end || size > s.room || size > most && !isSecond || !s.run.mayPrecede(&f, &s.span) {
			return end
		}
	}
	if s.run.remote && s.fences.following != 0 { // the next leaf's blocks follow with no gap, and may be wanted too
		fullBlock := s.block.Size * max(1, int64(s.run.Grain)/max(1, s.block.Raw))
		return max(end+2*fullBlock, start+grown)
	}
	return end
}

func (s *blockSource) Open(r *serde.Reader) {
	largest := 0
	if s.run.Trusted {
		largest = s.run.Largest
	}
	r.ResetAs(s.run.Format.Codec, s, largest)
	if s.span.To.Key != nil { // a block of fences that were written later can end inside a stream
		r.MayEndEarly()
	}
}

// NextChunk implements serde.Chunks.
func (s *blockSource) NextChunk() ([]byte, error) {
	if !s.span.ByKey {
		return s.scanner.NextChunk()
	}
	for {
		if chunk, err := s.scanner.NextChunk(); err != io.EOF {
			return chunk, err
		}
		rest, err := s.fences.peek(&s.fence)
		if err != nil {
			return nil, err
		}
		if s.fence.Partition != s.block.Partition || s.fence.Lead == 0 && !s.run.mayPrecede(&s.fence, &s.span) {
			return nil, io.EOF
		}
		s.fences.rest = rest
		if err := s.enter(); err != nil {
			return nil, err
		}
	}
}

func (s *blockSource) Frames() []byte { return nil }

func (s *blockSource) Locate(err error) error { return s.scanner.Locate(err) }

func (s *blockSource) Block() *store.Block { return &s.block }

func (s *blockSource) Stretch() {
	size, count := s.block.Size, 0
	var f Fence
	for rest := s.fences.rest; len(rest) > 0 && size < store.CopyStep; count++ {
		if rest, _ = f.parse(rest, true); f.Partition != s.block.Partition || f.Offset != s.block.Offset+size {
			break
		}
		size += f.Size
	}
	if size < store.KernelCopyMin {
		return
	}
	for range count {
		s.fences.rest, _ = f.parse(s.fences.rest, true)
		s.block.Sum = s.run.Format.Checksum.Join(s.block.Sum, f.Sum, f.Size)
		s.block.Size += f.Size
		s.block.Raw += f.Raw
	}
	s.scanner.Enter(s.block.Range)
	s.scanner.ReadUpTo(s.block.Offset + s.block.Size)
}

func (s *blockSource) Scanner() *store.Scanner { return &s.scanner }
