package run

import (
	"context"
	"encoding/binary"

	"github.com/tungsort/tungsort/internal/serde"
)

const tagSize = 4

// Tagged is a run of one partition whose values each end in a number. That says where a record comes from after
// any number of merge passes. It can only be read whole, and entering it at an offset takes reading up to there.
func Tagged(r Run, tag int) Run { return &tagged{r, binary.BigEndian.AppendUint32(nil, uint32(tag))} }

// CutTag undoes Tagged for one value.
func CutTag(value []byte) (_ []byte, tag int) {
	end := len(value) - tagSize
	return value[:end:end], int(binary.BigEndian.Uint32(value[end:]))
}

type tagged struct {
	run Run
	tag []byte
}

func (t *tagged) Info() Info {
	info := t.run.Info()
	info.Largest += tagSize
	info.Decoder += serde.SuffixedMemory
	return info
}

func (t *tagged) NewSource(buffer []byte) Source {
	return &taggedSource{Source: t.run.NewSource(buffer), frames: serde.Suffixed{Suffix: t.tag}}
}

type taggedSource struct {
	Source
	frames serde.Suffixed
}

func (s *taggedSource) Seek(ctx context.Context, span Span) (offset, lead int64, err error) {
	offset, span.Offset = span.Offset, 0
	_, _, err = s.Source.Seek(ctx, span)
	return offset, offset, err
}

func (s *taggedSource) Open(r *serde.Reader) {
	s.Source.Open(&s.frames.Reader)
	s.frames.Restart()
	r.ResetAs(serde.None, &s.frames, 0)
}
