package shuffle

import (
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// This file shows the bypass writer's files and buffers to its set as two runs.

// filesRun is the partitions' files, whose blocks a merge copies without decoding them.
type filesRun struct {
	partitions []partitionFile
	format     store.Format
	info       run.Info
}

// readingFiles is what it takes to read a filesRun.
func readingFiles(codec serde.Codec) run.Info {
	return (&run.Blocks{Summary: run.Summary{Grain: serde.BlockSize}, Format: store.Format{Codec: codec}}).Info()
}

func newFilesRun(partitions []partitionFile, format store.Format, largest int) *filesRun {
	r := &filesRun{partitions: partitions, format: format, info: readingFiles(format.Codec)}
	r.info.Largest = largest
	for _, p := range partitions {
		for _, block := range p.blocks {
			r.info.Size += block.Raw
		}
	}
	return r
}

func (r *filesRun) Info() run.Info { return r.info }

func (r *filesRun) NewSource(buffer []byte) run.Source { return &filesSource{run: r, buffer: buffer} }

// filesSource is a run.Stored that reads each block as one range.
type filesSource struct {
	ctx     context.Context
	run     *filesRun
	buffer  []byte
	scanner store.Scanner

	block runset.FileBlock   // the current one
	rest  []runset.FileBlock // of its partition
	later []partitionFile    // the partitions after that
}

func (s *filesSource) Seek(ctx context.Context, span run.Span) (offset, lead int64, err error) {
	s.ctx = ctx
	s.rest = nil
	s.later = s.run.partitions
	lead = span.Offset
	for s.more() && s.rest[0].Raw <= lead {
		lead -= s.rest[0].Raw
		s.rest = s.rest[1:]
	}
	return span.Offset, lead, nil
}

// more makes rest non-empty, or reports that no block is left.
func (s *filesSource) more() bool {
	for len(s.rest) == 0 && len(s.later) > 0 {
		s.rest = s.later[0].blocks
		s.later = s.later[1:]
	}
	return len(s.rest) > 0
}

func (s *filesSource) Next() (int, error) {
	if !s.more() {
		return 0, io.EOF
	}
	s.block = s.rest[0]
	s.rest = s.rest[1:]
	s.scanner = store.NewScanner(s.ctx, "a partition's temporary file", s.block.Data, s.run.format.Checksum, s.buffer)
	s.scanner.LZ4 = store.TrustLZ4
	s.enter()
	return s.block.Partition, nil
}

func (s *filesSource) enter() {
	s.scanner.Enter(s.block.Range)
	s.scanner.ReadUpTo(s.block.Offset + s.block.Size)
}

func (s *filesSource) Open(r *serde.Reader) { r.Reset(&s.scanner, s.run.info.Largest) }

func (s *filesSource) Frames() []byte { return nil }

func (s *filesSource) Locate(err error) error { return s.scanner.Locate(err) }

func (s *filesSource) Block() *store.Block { return &s.block.Block }

// Stretch takes in the rest of the file.
func (s *filesSource) Stretch() {
	s.rest = join(&s.block, s.rest)
	s.enter()
}

func (s *filesSource) Scanner() *store.Scanner { return &s.scanner }

// buffersRun is the frames that were left in the partitions' buffers. It owns their memory.
type buffersRun struct {
	account *pagepool.Account
	memory  pagepool.Page
	buffers [][]byte
	info    run.Info
}

func newBuffersRun(account *pagepool.Account, memory pagepool.Page, buffers [][]byte) *buffersRun {
	r := &buffersRun{account: account, memory: memory, buffers: buffers}
	r.info.Memory = int64(len(memory.Bytes()))
	for _, frames := range buffers {
		r.info.Size += int64(len(frames))
		r.info.Largest = max(r.info.Largest, len(frames)) // no frame is larger
	}
	return r
}

func (r *buffersRun) Info() run.Info { return r.info }

// FreeBefore frees nothing, since the buffers are read within moments.
func (r *buffersRun) FreeBefore(context.Context, int64) error { return nil }

func (r *buffersRun) Free() {
	r.account.Free(r.memory)
	*r = buffersRun{account: r.account}
}

func (r *buffersRun) NewSource([]byte) run.Source { return &buffersSource{buffers: r.buffers} }

// buffersSource reads each buffer as one range.
type buffersSource struct {
	buffers [][]byte
	next    int   // the partition to look at next
	skip    int64 // bytes that are still to be passed over
	frames  []byte
}

func (s *buffersSource) Seek(_ context.Context, span run.Span) (offset, lead int64, err error) {
	s.next = 0
	s.skip = span.Offset
	return span.Offset, 0, nil
}

func (s *buffersSource) Next() (int, error) {
	for s.next < len(s.buffers) {
		frames := s.buffers[s.next]
		s.next++
		skipped := min(s.skip, int64(len(frames)))
		s.skip -= skipped
		s.frames = frames[skipped:]
		if len(s.frames) > 0 {
			return s.next - 1, nil
		}
	}
	return 0, io.EOF
}

func (s *buffersSource) Open(r *serde.Reader) { r.ResetFrames(s.frames) }

func (s *buffersSource) Frames() []byte { return s.frames }

func (s *buffersSource) Locate(err error) error { return err }
