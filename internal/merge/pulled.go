package merge

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
)

// pulledChunk is how many bytes of frames are read from an input at once. The last frame may pass it.
const pulledChunk = 16 << 10

// A PullFunc returns an input's next record, which is valid until its next call, or io.EOF.
type PullFunc = func() (key, value []byte, err error)

// Pulled is Piped for inputs that give one record at a time, with keys in byte order. It serves one loop.
func Pulled(ctx context.Context, inputs []PullFunc, combine CombineFunc) iter.Seq2[Record, error] {
	return Piped(ctx, framers(ctx, inputs, pulledChunk), nil, combine)
}

// InStep is like Pulled, but yields only whose turn it is, and asks that input for its next record only afterwards.
func InStep(ctx context.Context, inputs []PullFunc) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		c, job := overPipes(framers(ctx, inputs, 1))
		err := c.seekContained(ctx, job)
		for err == nil && !c.tree.done() {
			if !yield(c.tree.leaves[c.tree.winner.leaf].index, nil) {
				return
			}
			_, err = c.NextRecord()
		}
		if err != nil {
			yield(0, err)
		}
	}
}

func framers(ctx context.Context, inputs []PullFunc, chunk int) []serde.Chunks {
	chunks := make([]serde.Chunks, len(inputs))
	for i, next := range inputs {
		chunks[i] = &framer{ctx: ctx, next: next, input: i, chunk: chunk}
	}
	return chunks
}

// A framer turns the records of an input into chunks of frames.
type framer struct {
	ctx     context.Context
	next    PullFunc
	input   int
	chunk   int // the bytes from which it reads no further
	records int64
	frames  []byte
	lastKey []byte // lies in frames, so it is valid until the next record is appended
	ended   bool
}

// NextChunk implements serde.Chunks.
func (f *framer) NextChunk() (_ []byte, err error) {
	defer errs.Recover(&err)
	if err := errs.Cause(f.ctx); err != nil {
		return nil, err
	}
	f.frames = f.frames[:0]
	for !f.ended && len(f.frames) < f.chunk {
		key, value, err := f.next()
		if err == io.EOF {
			f.ended = true
			break
		}
		if err != nil {
			return nil, err
		}
		if err := f.add(key, value); err != nil {
			return nil, fmt.Errorf("record %d of input %d: %w", f.records+1, f.input+1, err)
		}
	}
	if len(f.frames) == 0 {
		return nil, io.EOF
	}
	return f.frames, nil
}

// add checks the order itself, since the tree would read an input to its end before it reported that.
func (f *framer) add(key, value []byte) error {
	record := serde.Record{Key: key, Value: value, Keyed: true}
	if _, err := record.FrameSize(); err != nil {
		return err
	}
	if bytes.Compare(f.lastKey, key) > 0 {
		return errs.ErrOutOfOrder
	}
	f.frames = record.AppendFrame(f.frames)
	keyEnd := len(f.frames) - len(value)
	f.lastKey = f.frames[keyEnd-len(key) : keyEnd]
	f.records++
	return nil
}
