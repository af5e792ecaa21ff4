package run

import (
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// An Output is some partitions of a committed output, read from front to back by one source at a time.
// Entering it at an offset takes reading up to there.
type Output struct {
	output   *store.Output
	spool    *store.Spool
	from, to int
	largest  int
	measured bool // otherwise largest is an assumption, and reading a larger frame is serde.ErrMaxFrame
}

// NewOutput takes partitions from to to-1 of an output, which must stay open. Unless largest is 0, no
// frame above that size is read until the output has been measured. The caller drops the spool at the end.
func NewOutput(output *store.Output, from, to, largest int, spool *store.Spool) (*Output, error) {
	return &Output{output: output, spool: spool, from: from, to: to, largest: largest}, output.Check(from, to)
}

// Info implements Run.
func (o *Output) Info() Info {
	index := o.output.Index()
	return Info{
		Size: index.Stored(o.from, o.to), Largest: o.largest, Grain: serde.BlockSize,
		Buffer: minScanBuffer, Decoder: o.output.Codec().DecoderMemory(serde.BlockSize),
	}
}

// Measured reports whether Measure has succeeded.
func (o *Output) Measured() bool { return o.measured }

// Measure reads the run to find its largest frame, without holding any.
func (o *Output) Measure(ctx context.Context) error {
	scanner, err := o.output.ScanLate(ctx, o.from, o.to)
	if err != nil {
		return err
	}
	var reader serde.Reader
	for largest := serde.HeaderSize; ; {
		if _, err := scanner.NextRange(); err == io.EOF {
			o.largest = largest
			o.measured = true
			return nil
		}
		reader.Reset(scanner, 0)
		size, err := reader.Largest()
		if err != nil {
			return scanner.Locate(err)
		}
		largest = max(largest, size)
	}
}

// NewSource implements Run.
func (o *Output) NewSource(buffer []byte) Source { return &outputSource{run: o, buffer: buffer} }

type outputSource struct {
	scanner *store.Scanner
	run     *Output
	buffer  []byte
	block   store.Block
}

func (s *outputSource) Seek(ctx context.Context, span Span) (offset, lead int64, err error) {
	s.scanner, err = Scan(ctx, s.run.output, s.run.from, s.run.to, s.buffer, s.run.spool)
	return span.Offset, span.Offset, err
}

func (s *outputSource) Next() (int, error) { return s.scanner.NextRange() }

func (s *outputSource) Locate(err error) error { return s.scanner.Locate(err) }

func (s *outputSource) Scanner() *store.Scanner { return s.scanner }

func (s *outputSource) Open(r *serde.Reader) {
	if s.run.measured {
		r.Reset(s.scanner, s.run.largest)
		return
	}
	r.Reset(s.scanner, 0)
	r.MaxFrame = s.run.largest
}

func (s *outputSource) Frames() []byte { return nil }

// Block counts stored bytes as Raw. That is harmless, since a merge that copies outputs is never
// interrupted, and so never seeks.
func (s *outputSource) Block() *store.Block {
	index := s.run.output.Index()
	checksum, summed := index.Checksum()
	if !summed {
		return nil
	}
	s.block = store.Block{
		Range: s.scanner.Current(), Raw: s.scanner.Current().Size, File: s.run.output.File(),
		Format: store.Format{Codec: s.run.output.Codec(), Checksum: checksum},
	}
	return &s.block
}

func (s *outputSource) Stretch() {}
