package run

import (
	"context"
	"encoding/binary"

	"github.com/tungsort/tungsort/internal/serde"
)

const tagSize = 4

// Tagged is a run of one partition whose values each end in a number. That says where a record comes from after
// any number of merge passes. It is for one reader from start to end: entering it at an offset takes reading
// from where it was last entered.
func Tagged(r Run, tag int) Run {
	return &tagged{run: r, tag: binary.BigEndian.AppendUint32(nil, uint32(tag))}
}

// CutTag undoes Tagged for one value.
func CutTag(value []byte) (_ []byte, tag int) {
	end := len(value) - tagSize
	return value[:end:end], int(binary.BigEndian.Uint32(value[end:]))
}

type tagged struct {
	run     Run
	tag     []byte
	entered taggedPlace
}

// A taggedPlace is the offset of a frame with the tags before it, and without.
type taggedPlace struct{ tagged, plain int64 }

func (t *tagged) Info() Info {
	info := t.run.Info()
	info.Largest += tagSize
	info.Decoder += serde.SuffixedMemory
	return info
}

func (t *tagged) NewSource(buffer []byte) Source {
	return &taggedSource{Source: t.run.NewSource(buffer), run: t, frames: serde.Suffixed{Suffix: t.tag}}
}

type taggedSource struct {
	Source
	run    *tagged
	frames serde.Suffixed

	// The first chunk follows so many bytes, and then the frames from one place to an offset.
	lead int64
	from taggedPlace
	to   int64
}

func (s *taggedSource) Seek(ctx context.Context, span Span) (offset, lead int64, err error) {
	s.from, s.to = s.run.entered, span.Offset
	if s.from.tagged > s.to {
		s.from = taggedPlace{}
	}
	span.Offset = s.from.plain
	_, s.lead, err = s.Source.Seek(ctx, span)
	return s.to, 0, err
}

func (s *taggedSource) Open(r *serde.Reader) {
	s.Source.Open(&s.frames.Reader)
	s.frames.Restart()
	r.ResetAs(serde.None, s, 0)
}

// NextChunk implements serde.Chunks.
func (s *taggedSource) NextChunk() (_ []byte, err error) {
	if s.lead, err = s.frames.Reader.Discard(s.lead); err != nil {
		return nil, err
	}
	for s.from.tagged < s.to {
		size, err := s.frames.Reader.DiscardFrame()
		if err != nil {
			return nil, serde.CutAtEOF(err)
		}
		s.from.plain += int64(size)
		s.from.tagged += int64(size + tagSize)
		s.run.entered = s.from
	}
	return s.frames.NextChunk()
}
