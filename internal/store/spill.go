package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
)

// A run is index blocks, each followed by the ranges that it lists. A block's place is left open
// while those are written, so a run of any length is written and read with one block in memory.
const (
	// IndexBlock is the room for an index block: its entries, then their CRC32.
	IndexBlock   = 4096
	entrySize    = 16 // partition, checksum, size
	blockEntries = (IndexBlock - crc32.Size) / entrySize
)

// SpillFile is an unnamed file of runs, which is created for the first one.
type SpillFile struct {
	Dir     string
	MaxDisk int64 // 0 means no limit

	file *sys.File
	end  int64
	held int64 // bytes not given back to the file system
}

// Run is one sorted stretch of a SpillFile.
type Run struct {
	Size    int64 // on disk, with its index
	Largest int   // the size of its largest frame, which whoever writes it notes
	Block   int   // no compressed block holds more bytes
	offset  int64
	ranges  int
	format  Format
}

// Write writes one run from what produce gives to w. A failure leaves the other runs as they were.
func (s *SpillFile) Write(ctx context.Context, w *Writer, format Format, produce func() error) (Run, error) {
	if s.file == nil {
		file, err := sys.CreateScratch(s.Dir)
		if err != nil {
			return Run{}, fmt.Errorf("create spill file: %w", err)
		}
		s.file = file
	}
	// Runs start on file system blocks, so that discarding one frees all of it.
	s.end = (s.end + IndexBlock - 1) / IndexBlock * IndexBlock
	// The kernel caches a write in larger pieces, a quarter faster, if it starts at a multiple of its size.
	if batch := int64(w.size.Batch); s.MaxDisk == 0 && batch == maxBatch {
		s.end = (s.end+IndexBlock+batch-1)/batch*batch - IndexBlock
	}
	to := &runSink{spill: s, run: Run{offset: s.end, format: format, Block: w.size.Batch}}
	err := w.fill(ctx, to, format, produce)
	if err == nil {
		err = to.writeIndex()
	}
	if to.run.Size = s.end - to.run.offset; err != nil {
		s.file.Punch(to.run.offset, to.run.Size)
		s.end, s.held = to.run.offset, s.held-to.run.Size
		return Run{}, err
	}
	return to.run, nil
}

// Discard gives a run's disk space back, where the file system can.
func (s *SpillFile) Discard(run Run) {
	if s.file.Punch(run.offset, (run.Size+IndexBlock-1)/IndexBlock*IndexBlock) {
		s.held -= run.Size
	}
}

// Close deletes the file. It may be called twice.
func (s *SpillFile) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// claim extends the file by size bytes, and returns where they start.
func (s *SpillFile) claim(size int64) (int64, error) {
	if s.MaxDisk > 0 && s.held+size > s.MaxDisk {
		return 0, fmt.Errorf("%w of %d bytes", errs.ErrMaxDisk, s.MaxDisk)
	}
	s.end, s.held = s.end+size, s.held+size
	return s.end - size, nil
}

type runSink struct {
	spill   *SpillFile
	run     Run
	block   [IndexBlock]byte
	entries int
	blockAt int64
	placed  bool // blockAt is claimed
}

func (r *runSink) add(added Range) bool {
	entry := r.block[r.entries*entrySize:]
	binary.LittleEndian.PutUint32(entry, uint32(added.Partition))
	binary.LittleEndian.PutUint32(entry[4:], added.Sum)
	binary.LittleEndian.PutUint64(entry[8:], uint64(added.Size))
	r.entries++
	r.run.ranges++
	return r.entries == blockEntries
}

func (r *runSink) claim(size int64) (offset int64, err error) {
	if !r.placed {
		if r.blockAt, err = r.spill.claim(IndexBlock); err != nil {
			return 0, err
		}
		r.placed = true
	}
	return r.spill.claim(size)
}

func (r *runSink) Write(p []byte) (n int, err error) {
	if len(p) > 0 {
		var offset int64
		if offset, err = r.claim(int64(len(p))); err == nil {
			n, err = r.spill.file.WriteAt(p, offset)
		}
	}
	if err == nil && r.entries == blockEntries {
		err = r.writeIndex()
	}
	return n, err
}

func (r *runSink) copyFrom(file *sys.File, from, size int64) (int64, error) {
	to, err := r.claim(size)
	if err != nil {
		return 0, err
	}
	copied, err := r.spill.file.CopyFrom(file, from, to, size)
	r.spill.end -= size - copied
	r.spill.held -= size - copied
	return copied, err
}

func (r *runSink) writeIndex() error {
	if r.entries == 0 {
		return nil
	}
	entries := r.block[:r.entries*entrySize]
	r.entries, r.placed = 0, false
	_, err := r.spill.file.WriteAt(binary.LittleEndian.AppendUint32(entries, crc32.ChecksumIEEE(entries)), r.blockAt)
	return err
}

// Scan starts on a run. The buffer, which is larger than IndexBlock, is the scanner's while in use.
func (s *SpillFile) Scan(ctx context.Context, run Run, buffer []byte) *Scanner {
	var entries []byte
	offset, left := run.offset, run.ranges
	next := func() (Range, error) {
		if left == 0 {
			return Range{}, io.EOF
		}
		if len(entries) == 0 {
			size := min(left, blockEntries) * entrySize
			if err := readFull(s.file, buffer[:size+crc32.Size], offset); err != nil {
				return Range{}, err
			}
			if crc32.ChecksumIEEE(buffer[:size]) != binary.LittleEndian.Uint32(buffer[size:]) {
				return Range{}, errs.Corruptf("the checksum of a run's index differs")
			}
			entries, offset = buffer[:size], offset+IndexBlock
		}
		r := Range{
			Partition: int(binary.LittleEndian.Uint32(entries)),
			Sum:       binary.LittleEndian.Uint32(entries[4:]),
			Size:      int64(binary.LittleEndian.Uint64(entries[8:])),
			Offset:    offset,
		}
		entries, offset, left = entries[entrySize:], offset+r.Size, left-1
		return r, nil
	}
	return &Scanner{
		ctx: ctx, name: "spill file", data: s.file, file: s.file, start: run.offset, end: run.offset + run.Size, next: next,
		format: run.format, summed: true, largest: run.Largest, buffer: buffer[IndexBlock:IndexBlock:len(buffer)],
	}
}
