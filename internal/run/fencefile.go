package run

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// The fence file of an output is a magic, the nodes of a tree, and a footer. docs/format.md gives its bytes.

const (
	fencesMagic = "TSFENCES"
	// Version 2 differs only in that its fences may hold more than shortFenceKey bytes of a key.
	shortKeysVersion = 1
	longKeysVersion  = 2
	// trailerSize is what every version's footer ends in: the version, the footer's size and a checksum.
	trailerSize = 2 + crc32.Size

	flagByteOrder = 1
	flagLongKeys  = 2
)

// footer is the part of the footer that precedes the trailer.
type footer struct {
	Digest   store.Digest
	Size     int64
	Largest  int32
	Grain    int32
	RootSize uint16 // the root ends where the footer starts
	Codec    uint8
	Flags    uint8
}

// SeekableBlock is the most bytes of frames in a block that is entered by key, unless it is one record.
// A reader takes in a whole block to reach one record, so they are small, though less so where that
// would hurt their compression.
func SeekableBlock(codec serde.Codec) int {
	if codec == serde.None {
		return 16 << 10
	}
	return 32 << 10
}

// A FenceWriter writes the fence file of an output.
type FenceWriter struct {
	fencer Fencer
	codec  serde.Codec
	file   io.Writer
	size   int64 // of the file so far
}

// NewFenceWriter starts on an empty file.
func NewFenceWriter(file io.Writer, format store.Format) (*FenceWriter, error) {
	w := &FenceWriter{codec: format.Codec, file: file}
	w.fencer = Fencer{
		Tree:     TreeWriter{End: func() int64 { return w.size }, Append: w.append},
		Summary:  Summary{Grain: SeekableBlock(format.Codec)},
		Checksum: format.Checksum,
		ByKey:    true,
	}
	return w, w.append([]byte(fencesMagic))
}

func (w *FenceWriter) append(p []byte) error {
	w.size += int64(len(p))
	_, err := w.file.Write(p)
	return err
}

// Add takes an encoded batch, whose stored bytes go at offset in the data file. Its blocks must be of at
// most SeekableBlock.
func (w *FenceWriter) Add(b *store.Batch, offset int64) error {
	for i := range b.Spans {
		span := &b.Spans[i]
		fence := w.fencer.Note(b, span, offset+int64(span.StoredStart))
		if fence == nil {
			continue
		}
		w.fencer.Summary.Largest = max(w.fencer.Summary.Largest, int(fence.Raw))
		if err := w.fencer.Tree.Add(fence); err != nil {
			return err
		}
	}
	return nil
}

// Finish ties the fences to the output that index describes, whose keys are in the order of compare.
func (w *FenceWriter) Finish(index *store.Index, compare Compare) error {
	root, err := w.fencer.Tree.Finish()
	if err != nil {
		return err
	}
	summary := w.fencer.Summary
	f := footer{
		Digest: index.Digest(), Size: summary.Size, Largest: int32(summary.Largest), Grain: int32(summary.Grain),
		RootSize: uint16(root.Size), Codec: uint8(w.codec),
	}
	if compare == nil {
		f.Flags |= flagByteOrder
	}
	if summary.LongKeys {
		f.Flags |= flagLongKeys
	}
	content, err := binary.Append(nil, binary.BigEndian, f)
	if err != nil {
		return err
	}
	version := byte(shortKeysVersion) // which earlier releases read too
	if summary.longestKey > shortFenceKey {
		version = longKeysVersion
	}
	content = append(content, version, byte(len(content)+trailerSize))
	return w.append(binary.BigEndian.AppendUint32(content, crc32.ChecksumIEEE(content)))
}

// OpenSeekable returns an output as a run that can be entered at any key, while the output stays open.
// With a nil compare, the output must be in byte order. Any other is trusted to be the output's order.
func OpenSeekable(ctx context.Context, output *store.Output, compare Compare) (*Blocks, error) {
	blocks, inByteOrder, err := openFences(ctx, output)
	if err == nil && compare == nil && !inByteOrder {
		return nil, fmt.Errorf("%w: %s is sorted in a custom order, and not in byte order", errs.ErrNotSeekable, output.Name())
	}
	return blocks, err
}

// openFences reads the footer of an output's fence file, and checks that it was written for this data.
func openFences(ctx context.Context, output *store.Output) (_ *Blocks, inByteOrder bool, err error) {
	checksum, err := checkFenceable(output)
	if err != nil {
		return nil, false, err
	}
	index := output.Index()
	file, err := output.Fences()
	if err != nil {
		return nil, false, err
	}
	f, root, version, err := readFooter(ctx, file)
	switch {
	case err != nil:
		return nil, false, errs.Locate(err, file.Name, -1)
	case f.Digest != index.Digest():
		return nil, false, fmt.Errorf("%w: %s is stale, since it was written for other data: call mergespill.WriteFences and open the output again",
			errs.ErrNotSeekable, file.Name)
	}
	blocks := &Blocks{
		Summary: Summary{Size: f.Size, Largest: int(f.Largest), Grain: int(min(int64(f.Grain), max(f.Size, 1))), LongKeys: f.Flags&flagLongKeys != 0},
		Tree:    Tree{File: file, Name: file.Name, Root: root},
		Data:    output, File: output.File(), Name: output.Name(),
		Format: store.Format{Codec: serde.Codec(f.Codec), Checksum: checksum},
		ByKey:  true,
		remote: output.Remote(),
	}
	if version == longKeysVersion {
		blocks.longestKey = maxFenceKey
	}
	if output.ForwardOnly() || output.Remote() {
		blocks.maxBuffer = min(int64(blocks.Format.Codec.Bound(blocks.Grain+blocks.Largest, 1)), index.Total())
	}
	return blocks, f.Flags&flagByteOrder != 0, nil
}

// checkFenceable refuses an output that can have no fences, and returns the checksum of their blocks.
func checkFenceable(output *store.Output) (serde.Checksum, error) {
	index := output.Index()
	checksum, summed := index.Checksum()
	switch {
	case !index.Keyed():
		return 0, fmt.Errorf("%w: the records of %s have no keys", errs.ErrNotSeekable, output.Name())
	case !summed:
		return 0, fmt.Errorf("%w: %s has no checksum file to tie fences to", errs.ErrNotSeekable, output.Name())
	}
	return checksum, nil
}

func readFooter(ctx context.Context, file *store.FenceFile) (f footer, root Node, version byte, err error) {
	magic := make([]byte, len(fencesMagic))
	if err := store.ReadFullContext(ctx, file, magic, 0); err != nil {
		return f, root, version, err
	}
	afterMagic := file.Size - int64(len(magic))
	if string(magic) != fencesMagic || afterMagic < trailerSize {
		return f, root, version, badFences("the file is cut, or is not a fence file")
	}
	tail := make([]byte, min(afterMagic, math.MaxUint8))
	if err := store.ReadFullContext(ctx, file, tail, file.Size-int64(len(tail))); err != nil {
		return f, root, version, err
	}
	body, version, err := checkTrailer(tail)
	if err != nil {
		return f, root, version, err
	}
	n, err := binary.Decode(body, binary.BigEndian, &f)
	root = Node{Offset: file.Size - trailerSize - int64(len(body)) - int64(f.RootSize), Size: int(f.RootSize)}
	if err != nil || n != len(body) || !f.plausible() || root.Offset < int64(len(magic)) {
		return f, root, version, badFences("the footer is malformed")
	}
	return f, root, version, nil
}

// checkTrailer returns what precedes the trailer in the footer that tail ends in.
func checkTrailer(tail []byte) (body []byte, version byte, err error) {
	trailer := tail[len(tail)-trailerSize:]
	version, size, sum := trailer[0], int(trailer[1]), binary.BigEndian.Uint32(trailer[2:])
	if size < trailerSize || size > len(tail) || crc32.ChecksumIEEE(tail[len(tail)-size:len(tail)-crc32.Size]) != sum {
		return nil, 0, badFences("the file is cut, or its footer is damaged")
	}
	if version != shortKeysVersion && version != longKeysVersion {
		return nil, 0, fmt.Errorf("%w: the fence file has version %d, and this build reads up to %d", errors.ErrUnsupported, version, longKeysVersion)
	}
	return tail[len(tail)-size : len(tail)-trailerSize], version, nil
}

// maxGrain keeps sums of a grain from overflowing where an int has 32 bits.
const maxGrain = 256 << 20

func (f *footer) plausible() bool {
	codec := serde.Codec(f.Codec)
	return codec.Valid() && codec != serde.Default && f.Flags <= flagByteOrder|flagLongKeys &&
		f.Size >= 0 && f.Size <= maxOffset && (f.Size == 0) == (f.RootSize == 0) &&
		f.Largest >= 0 && f.Largest <= serde.HeaderSize+serde.MaxRecord && f.Grain > 0 && f.Grain <= maxGrain
}
