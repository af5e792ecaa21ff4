package merge

import (
	"context"
	"io"
	"math"

	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// A merge by key spreads over workers in two levels: groups of adjacent sources are merged at the
// same time, and a last merge of few sources, all in cache, joins them.
const (
	groupBatch  = 128 << 10
	groupMemory = 2 * groupBatch
	// maxGroups is enough to keep the last merge busy.
	maxGroups = 8
)

// planGroups is how many groups pay for the copy that they cost, with one worker left for the last
// merge and one for whoever takes its records.
func planGroups(workers int, memory int64) int {
	if count := int(min(int64(min(workers-2, maxGroups)), memory/32/groupMemory)); count >= 2 {
		return count
	}
	return 0
}

// group is a Source of the merged records of several.
type group struct {
	stream    stream
	batch     *Batch
	span      int // the first one that has not been passed on
	partition int
}

type groups []*group

// stop returns once no group uses its sources.
func (gs *groups) stop() {
	for _, g := range *gs {
		g.stream.stop()
	}
}

// newCursor starts a merge of sources. The groups that it adds to started must be stopped, even if it fails.
func (r *Runs) newCursor(ctx context.Context, order Order, sources []Source, started *groups) (*cursor, error) {
	var total int64
	largest := 0
	for _, source := range sources {
		total += source.Size()
		if largest = max(largest, source.Largest()); source.Largest() == 0 {
			largest = math.MaxInt
		}
	}
	if !order.ByKey || r.groups == 0 || len(sources) <= r.groups || largest > groupBatch/2 || total < 16*groupMemory {
		return newCursor(ctx, order, sources)
	}
	var merged []Source
	for left := int64(r.groups); len(sources) > 0; left-- {
		count, size := 1, sources[0].Size()
		for ; count < len(sources) && (left == 1 || size+sources[count].Size()/2 <= total/left); count++ {
			size += sources[count].Size()
		}
		c, err := newCursor(ctx, order, sources[:count])
		if err != nil {
			return nil, err
		}
		g := &group{stream: stream{cursor: c, crew: r.Crew, size: groupBatch}, batch: new(Batch)}
		g.stream.start()
		*started, merged, sources, total = append(*started, g), append(merged, g), sources[count:], total-size
	}
	return newCursor(ctx, order, merged)
}

// peek returns the partition of the next span.
func (g *group) peek() (int, error) {
	for g.span == len(g.batch.spans) {
		if g.batch.err != nil {
			return 0, g.batch.err
		}
		g.batch, g.span = g.stream.next(), 0
	}
	return int(g.batch.spans[g.span].partition), nil
}

func (g *group) NextRange() (_ int, err error) {
	g.partition, err = g.peek()
	return g.partition, err
}

func (g *group) NextChunk() ([]byte, error) {
	partition, err := g.peek()
	if err == nil && partition != g.partition {
		err = io.EOF
	}
	if err != nil {
		return nil, err
	}
	g.span++
	return g.batch.framesOf(g.span - 1), nil
}

func (g *group) Open(r *serde.Reader)               { r.Reset(g, 0) }
func (g *group) CopyTo(*store.Writer) (bool, error) { return false, nil }
func (g *group) Size() int64                        { return 0 }
func (g *group) Largest() int                       { return 0 }
func (g *group) Locate(err error) error             { return err }
