package run

import (
	"context"
	"fmt"
	"io"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// Survey reads an output that was written without fences, checks that it is in the order of compare,
// and writes its fence file. It holds one record at a time.
func Survey(ctx context.Context, output *store.Output, compare Compare, file io.Writer) (err error) {
	defer errs.Contain(&err)
	checksum, err := checkFenceable(output)
	if err != nil {
		return err
	}
	index := output.Index()
	s := surveyor{output: output, compare: compare, buffer: make([]byte, store.ScanBuffer)}
	s.writer, err = NewFenceWriter(file, store.Format{Codec: output.Codec(), Checksum: checksum})
	if err != nil {
		return err
	}
	s.scanner, err = output.ScanLate(ctx, 0, index.Partitions()) // damage fails the survey before its fences are named
	if err != nil {
		return err
	}
	for {
		if _, err := s.scanner.NextRange(); err == io.EOF {
			return s.writer.Finish(&index, compare)
		}
		if err := s.partition(s.scanner.Current()); err != nil {
			return err
		}
	}
}

type surveyor struct {
	output  *store.Output
	compare Compare
	writer  *FenceWriter
	scanner *store.Scanner
	reader  serde.EntryReader
	buffer  []byte // for summing blocks

	open     Fence  // of the block that the latest record starts in
	previous []byte // that record's key
}

// partition cuts a range into blocks. A block can start only at an entry of the codec, so the first
// record that starts in it may come after the end of an earlier one.
func (s *surveyor) partition(stored store.Range) error {
	summary := &s.writer.fencer.Summary
	base, grain := summary.Size, int64(SeekableBlock(s.writer.codec))
	latest := int64(-1) // where the latest record starts in the decoded range
	s.reader.Reset(s.scanner)
	for {
		frame, entry, err := s.reader.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return s.scanner.Locate(err)
		}
		if err := s.check(frame, latest < 0); err != nil {
			return err
		}
		start := summary.Size - base
		switch {
		case latest < 0:
			s.openBlock(stored.Partition, stored.Offset, 0, frame)
		case entry.Decoded > latest && summary.Size+int64(len(frame))-s.open.First > grain:
			if err := s.closeBlock(stored.Offset + entry.Stored); err != nil {
				return err
			}
			s.openBlock(stored.Partition, stored.Offset+entry.Stored, start-entry.Decoded, frame)
		}
		// The grain must hold the codec's own blocks, which may be larger than ours.
		reach := s.open.Lead + summary.Size - s.open.First + min(int64(len(frame)), grain)
		summary.Grain = max(summary.Grain, int(min(reach, maxGrain)))
		summary.Largest = max(summary.Largest, len(frame))
		summary.Size += int64(len(frame))
		latest = start
	}
	if latest < 0 { // its streams hold no frames
		return nil
	}
	return s.closeBlock(stored.Offset + stored.Size)
}

// check refuses a record that cannot follow the previous one, or be the first of its partition.
func (s *surveyor) check(frame []byte, first bool) error {
	key, ok := serde.Key(frame)
	switch {
	case !ok:
		return s.scanner.Locate(serde.ErrKeyLength)
	case first && s.reader.Codec() != s.writer.codec:
		return s.refuse("has another codec than the first")
	case !first && s.compare.Keys(s.previous, key) > 0:
		return s.refuse("has keys that are out of order")
	}
	s.previous = append(s.previous[:0], key...)
	return nil
}

// refuse reads on to the partition's checksum first, in case damage is the cause.
func (s *surveyor) refuse(why string) error {
	if err := s.scanner.CheckRest(); err != nil {
		return s.scanner.Locate(err)
	}
	return fmt.Errorf("%w: partition %d of %s %s", errs.ErrMismatch, s.scanner.Current().Partition, s.output.Name(), why)
}

func (s *surveyor) openBlock(partition int, offset, lead int64, frame []byte) {
	s.open.Range = store.Range{Partition: partition, Offset: offset}
	s.open.First = s.writer.fencer.Summary.Size
	s.open.Lead = lead
	s.writer.fencer.setKey(&s.open, frame)
}

// closeBlock adds the open block's fence. It reads the block again to sum it, since its end was not
// known while it was decoded.
func (s *surveyor) closeBlock(end int64) error {
	fencer := &s.writer.fencer
	s.open.Size = end - s.open.Offset
	s.open.Raw = fencer.Summary.Size - s.open.First
	s.open.Sum = fencer.Checksum.Empty()
	for offset := s.open.Offset; offset < end; offset += int64(len(s.buffer)) {
		piece := s.buffer[:min(end-offset, int64(len(s.buffer)))]
		if err := store.ReadFull(s.output, piece, offset); err != nil {
			return errs.Locate(err, s.output.Name(), s.open.Partition)
		}
		s.open.Sum = fencer.Checksum.Update(s.open.Sum, piece)
	}
	return fencer.Tree.Add(&s.open)
}
