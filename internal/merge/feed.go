package merge

import (
	"context"
	"io"
	"sort"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/prefetch"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/unchecked"
)

// This file shares the runs of a split merge among its ranges. Each run has one reader, which the ranges use
// in turn, so a block is read and decoded once however many workers there are. A range gathers its part of
// each run, and then merges those parts with no help from any other.

// A feed hands out the frames of one run, up to one bound after another.
type feed struct {
	*input
	turn      atomic.Int64 // the number of the range that may use it
	partition int
	pending   []byte // starts on a frame that is whole, unless it is empty
	joined    bool   // pending is one frame that the reader has put together, and is not its Rest
	ended     bool
}

// refill makes pending start on a whole frame, or returns io.EOF.
func (f *feed) refill() (err error) {
	for !f.ended && (!f.joined || len(f.pending) == 0) {
		f.joined = f.reader.Peek() == nil
		if !f.joined {
			f.pending = f.reader.Rest()
			return nil
		}
		if f.pending, err = f.reader.Next(); err != io.EOF {
			return f.source.Locate(err)
		}
		if f.partition, err = f.source.Next(); err == nil {
			err = f.open(&f.reader)
		}
		if f.ended = err == io.EOF; err != nil {
			return err
		}
	}
	if f.ended {
		return io.EOF
	}
	return nil
}

// peek returns the next whole frames that lie before a bound, or io.EOF. They stay valid until the call
// that follows their skip.
func (f *feed) peek(to run.Bound, compare run.Compare) ([]byte, error) {
	if err := f.refill(); err != nil {
		return nil, err
	}
	size := 0
	if f.partition < to.Partition {
		size = FramesBefore(f.pending, nil, compare)
	} else if f.partition == to.Partition {
		size = FramesBefore(f.pending, to.Key, compare)
	}
	if size == 0 {
		return nil, io.EOF
	}
	return f.pending[:size], nil
}

func (f *feed) skip(frames []byte) {
	f.offset += int64(len(frames))
	f.pending = nil
	if !f.joined {
		f.reader.Skip(frames)
	}
}

// FramesBefore is the size of the first whole frames whose keys are before a key, or of all if that is nil.
// It compares one frame in many, and leaves a bad one to the merge.
func FramesBefore(frames, key []byte, compare run.Compare) int {
	var starts [32]int
	reached := func(i int) bool {
		own, ok := serde.Key(serde.FirstFrame(frames[starts[i]:]))
		return ok && compare.Keys(own, key) >= 0
	}
	for end, fetched := 0, 0; ; {
		// Each frame's size leads to the next, so without a prefetch their cache misses would be taken in turn.
		const ahead = 4 << 10
		if until := min(end+ahead, len(frames)); until > fetched {
			prefetch.All(frames[max(fetched, end):until])
			fetched = until
		}
		count := 0
		for ; count < len(starts) && len(frames)-end >= serde.HeaderSize; count++ {
			length := unchecked.To(frames).Add(end).Length()
			if uint(length) > uint(len(frames)-end-serde.HeaderSize) {
				break
			}
			starts[count] = end
			end += serde.HeaderSize + length
		}
		if count == 0 {
			return end
		}
		if key != nil && reached(count-1) {
			return starts[sort.Search(count-1, reached)]
		}
	}
}

// A portion is frames of one run and partition.
type portion struct {
	partition int
	frames    []byte
}

// A part is what one run has of a range, as a run and its only source. If that has not all fitted the
// range's memory, the part goes on in the feed, whose turn it keeps until the range has been merged.
type part struct {
	generated
	of       *keyRange
	offset   int64
	portions []portion // that have not been entered
	feed     *feed     // nil if the portions are all
	current  portion
}

func (p *part) NewSource([]byte) run.Source { return p }

func (p *part) Seek(context.Context, run.Span) (offset, lead int64, err error) {
	return p.offset, 0, nil
}

func (p *part) Next() (int, error) {
	if len(p.portions) > 0 {
		p.current = p.portions[0]
		p.portions = p.portions[1:]
		return p.current.partition, nil
	}
	if p.feed == nil {
		return 0, io.EOF
	}
	_, err := p.feed.peek(p.of.to, p.of.job.Compare)
	p.current = portion{partition: p.feed.partition}
	return p.current.partition, err
}

func (p *part) Frames() []byte {
	if p.feed != nil && len(p.portions) == 0 {
		return nil
	}
	return p.current.frames
}

func (p *part) Open(r *serde.Reader) {
	if frames := p.Frames(); frames != nil {
		r.ResetFrames(frames)
	} else {
		r.ResetAs(serde.None, p, 0)
	}
}

// NextChunk implements serde.Chunks.
func (p *part) NextChunk() (frames []byte, err error) {
	if frames, p.current.frames = p.current.frames, nil; frames != nil {
		return frames, nil
	}
	frames, err = p.feed.peek(p.of.to, p.of.job.Compare)
	if err == nil && p.feed.partition != p.current.partition {
		return nil, io.EOF
	}
	if err == nil {
		p.feed.skip(frames)
	}
	return frames, err
}

// A keyRange is the records of a job from the end of the previous range up to a bound.
type keyRange struct {
	job      *Job
	number   int64
	to       run.Bound
	parts    []part // one for each run
	gathered int    // how many of them are complete

	memory   []byte    // holds the portions of runs on disk
	portions []portion // of all parts
	most     int       // of those
}

func (r *keyRange) reset(number int64, to run.Bound) {
	r.number = number
	r.to = to
	r.gathered = 0
	r.memory = r.memory[:0]
	r.portions = r.portions[:0]
}

// gather completes the parts of the first feeds. It stops at one whose turn an earlier range has kept.
func (r *keyRange) gather(feeds []feed) error {
	for ; r.gathered < len(feeds) && feeds[r.gathered].turn.Load() == r.number; r.gathered++ {
		f, first := &feeds[r.gathered], len(r.portions)
		p := part{of: r, offset: f.offset, feed: f}
		if err := r.gatherFrom(f, first); err == io.EOF {
			p.feed = nil
			f.turn.Add(1)
		} else if err != nil {
			return err
		}
		p.portions = r.portions[first:]
		r.parts[r.gathered] = p
	}
	return nil
}

// gatherFrom returns io.EOF if it has taken all that the feed has of the range, and nil if that does not fit.
func (r *keyRange) gatherFrom(f *feed, first int) error {
	for {
		frames, err := f.peek(r.to, r.job.Compare)
		if err != nil || len(r.portions) == r.most || !f.inMemory && len(frames) > cap(r.memory)-len(r.memory) {
			return err
		}
		f.skip(frames)
		if !f.inMemory {
			start := len(r.memory)
			r.memory = append(r.memory, frames...)
			if last := len(r.portions) - 1; last >= first && r.portions[last].partition == f.partition {
				start -= len(r.portions[last].frames)
				r.portions = r.portions[:last]
			}
			frames = r.memory[start:]
		}
		r.portions = append(r.portions, portion{f.partition, frames})
	}
}

// finish passes on the turns that the range has kept.
func (r *keyRange) finish() {
	for i := range r.parts {
		if f := r.parts[i].feed; f != nil {
			f.turn.Add(1)
		}
	}
}
