package runset

import (
	"context"
	"time"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// This file serves a builder that spills to files of its own. All of it needs the turn, and the workspace
// that Prepare takes.

// MaxFrames is the most bytes that SpillFramesTo takes at once.
func (s *Set) MaxFrames() int { return min(s.workspace().Batch.Frames, serde.BlockSize) }

// A FileBlock is a block in the output's format, in one of a builder's files.
type FileBlock struct {
	store.Block
	Data *disk.File
}

// Extend adds next to the block if it lies directly after it, and reports whether it does.
func (b *FileBlock) Extend(next FileBlock) bool {
	if next.Data != b.Data || next.Offset != b.Offset+b.Size {
		return false
	}
	b.Sum = b.Format.Checksum.Join(b.Sum, next.Sum, next.Size)
	b.Size += next.Size
	b.Raw += next.Raw
	return true
}

// SpillFramesTo writes whole frames to files, as one block. If it fails, the files are as they were.
func (s *Set) SpillFramesTo(ctx context.Context, files *disk.Files, partition int, frames []byte, why Cause) (FileBlock, error) {
	return s.spillTo(ctx, files, partition, why, func(write func(*store.Batch) error) error {
		return s.workspace().WriteFrames(partition, frames, s.Config.Layout().Format, write)
	})
}

// SpillRecordTo is like SpillFramesTo for one record of any size, which may take several batches.
func (s *Set) SpillRecordTo(ctx context.Context, files *disk.Files, partition int, record serde.Record) (FileBlock, error) {
	return s.spillTo(ctx, files, partition, forLargeRecord, func(write func(*store.Batch) error) error {
		return s.workspace().WriteRecord(ctx, partition, record, s.Config.Layout().Format, write)
	})
}

// spillTo appends the batches that encode makes, and counts them as a spill.
func (s *Set) spillTo(ctx context.Context, files *disk.Files, partition int, why Cause, encode func(write func(*store.Batch) error) error) (block FileBlock, err error) {
	event := Event{Kind: spillEvent, Cause: why, Start: time.Now()}
	format := s.Config.Layout().Format
	event.Err = s.disk.WriteMore(files, func(file *disk.File) error {
		block = FileBlock{Block: store.Block{Range: store.Range{Partition: partition, Offset: file.End()}, Format: format}, Data: file}
		return encode(func(b *store.Batch) error {
			block.Range.Extend(&b.Spans[0], format.Checksum)
			block.Raw += b.Spans[0].Raw
			return file.Append(b.Stored)
		})
	})
	if event.Err == nil {
		block.File = block.Data.Plain()
		event.Bytes = block.Size
	}
	s.noteWrite(ctx, event, block.Raw, files)
	return block, event.Err
}
