package unsafesort

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/serde"
)

// The inbox stays in the first-level cache, and is large enough that the lock costs nothing per record.
const (
	inboxBytes   = 16 << 10
	inboxRecords = 512
)

// A pointer is a word with a record's partition on top, and its frame's offset at the bottom.
const partitionShift = 40

func pointer(partition, offset int) uint64 { return uint64(partition)<<partitionShift | uint64(offset) }
func partitionOf(pointer uint64) int       { return int(pointer >> partitionShift) }
func offsetOf(pointer uint64) int          { return int(uint32(pointer)) }

// inbox holds the latest records. It is on the heap and belongs to the adder, so Add needs no lock
// and yet any goroutine can spill or free all of a sorter's pages.
type inbox struct {
	frames   []byte
	pointers []uint64
	passed   int // pointers whose records have moved on
	bytes    int // of keys and values

	published atomic.Uint64 // len(pointers) and bytes, for Stats
}

// claim returns the room for a frame, which must fit.
func (in *inbox) claim(partition, prefix, bytes int) []byte {
	start, count := len(in.frames), len(in.pointers)
	in.frames, in.pointers = in.frames[:start+prefix+bytes], in.pointers[:count+1]
	in.pointers[count] = pointer(partition, start)
	in.bytes += bytes
	in.published.Store(uint64(count+1)<<32 | uint64(in.bytes))
	return in.frames[start:]
}

func (in *inbox) tally() (records, bytes int64) {
	both := in.published.Load()
	return int64(both >> 32), int64(uint32(both))
}

func (in *inbox) fits(prefix, bytes int) bool {
	return bytes <= cap(in.frames)-len(in.frames)-prefix && len(in.pointers) < cap(in.pointers)
}

// accepts reports whether a record can go into the inbox as it is.
func (c *core) accepts(partition, prefix, bytes int) bool {
	return uint(partition) < uint(c.config.Partitions) && c.inbox.fits(prefix, bytes) && c.life.Err() == nil
}

// addSlowly adds any record, or says why not.
func (c *core) addSlowly(partition int, record serde.Record) error {
	size, err := record.FrameSize()
	bytes := len(record.Key) + len(record.Value)
	if err != nil || !c.accepts(partition, size-bytes, bytes) {
		if added, err := c.makeRoom(partition, record); added || err != nil {
			return err
		}
	}
	record.AppendFrame(c.inbox.claim(partition, size-bytes, bytes)[:0])
	return nil
}

// makeRoom empties the inbox for a record, and adds one that is too large for it.
func (c *core) makeRoom(partition int, record serde.Record) (added bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size, tooLarge := record.FrameSize()
	switch err := c.usable(); {
	case err != nil:
		return false, err
	case c.finishing:
		return false, ErrFinished
	case uint(partition) >= uint(c.config.Partitions):
		return false, fmt.Errorf("%w: %d is not in 0 to %d", ErrPartition, partition, c.config.Partitions-1)
	case tooLarge != nil:
		return false, tooLarge
	}
	if err := c.emptyInbox(c.life); err != nil || size <= inboxBytes {
		return false, c.fail(c.life, err)
	}
	if err := c.addLarge(c.life, partition, record, size); err != nil {
		return false, c.fail(c.life, err)
	}
	c.counters.mu.Lock()
	defer c.counters.mu.Unlock()
	c.counters.records++
	c.counters.bytesIn += int64(len(record.Key) + len(record.Value))
	c.seen += int64(size)
	return true, nil
}

// emptyInbox moves the inbox's records on. If ctx stops it, a later call goes on from there.
func (c *core) emptyInbox(ctx context.Context) error {
	in := &c.inbox
	for in.passed < len(in.pointers) {
		count, err := c.absorb(ctx, in.frames, in.pointers[in.passed:])
		if in.passed += count; err != nil {
			return err
		}
	}
	c.counters.mu.Lock()
	defer c.counters.mu.Unlock()
	c.counters.records += int64(len(in.pointers))
	c.counters.bytesIn += int64(in.bytes)
	c.seen += int64(len(in.frames))
	in.frames, in.pointers, in.passed, in.bytes = in.frames[:0], in.pointers[:0], 0, 0
	in.published.Store(0)
	return nil
}
