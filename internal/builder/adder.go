package builder

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/unchecked"
	"github.com/tungsort/tungsort/partfile"
)

const (
	// A buffer stays in the first-level cache, and is large enough that passing it on costs nothing per record.
	bufferBytes   = 16 << 10
	bufferRecords = 512
	bufferMemory  = bufferBytes + 8*bufferRecords
	// heapAdders is how many open adders have their buffers on the heap. Those of more would stay resident as
	// garbage, once the budget no longer counts them.
	heapAdders = 64
)

// A pointer is a word with a record's partition on top, and its frame's offset at the bottom.
const partitionShift = 40

func pointer(partition, offset int) uint64 { return uint64(partition)<<partitionShift | uint64(offset) }
func partitionOf(pointer uint64) int       { return int(pointer >> partitionShift) }
func offsetOf(pointer uint64) int          { return int(uint32(pointer)) }

// idleBuffers makes an adder cheap enough to open for each request.
var idleBuffers = sync.Pool{New: func() any { return new([bufferMemory]byte) }}

// An Adder holds one goroutine's latest records in a buffer. One on the heap takes no lock, and yet any
// goroutine can spill or free all of a sorter's pages.
type Adder struct {
	guard errs.Guard
	// filled has the count of records above the bytes of their keys and values. Stats reads it.
	filled     uint32
	frames     []byte   // without capacity before the first record and after the end
	pointers   []uint64 // likewise
	partitions uint     // that may be added to without the lock
	life       context.Context

	builder   *builder
	track     *track
	passed    int // pointers whose records have moved on
	hasBuffer bool
	closed    bool

	mapped bool
	mu     sync.Mutex // guards a mapped buffer, which the end of the sorter frees
	page   pagepool.Page
	heap   *[bufferMemory]byte

	_ [64]byte // so that two adders never write to one cache line
}

const filledShift = 16

func (a *Adder) init(b *builder, t *track) {
	a.builder = b
	a.track = t
	a.life = b.set.Life
	if !a.mapped {
		a.partitions = uint(b.set.Config.Partitions)
	}
}

func (a *Adder) tally() (records, bytes int64) {
	filled := atomic.LoadUint32(&a.filled)
	return int64(filled >> filledShift), int64(filled & (1<<filledShift - 1))
}

// note adds to the tally.
func (a *Adder) note(records, bytes int) {
	unchecked.Publish(&a.filled, a.filled+uint32(records<<filledShift+bytes))
}

// fits reports whether the buffer has room for a record.
func (a *Adder) fits(prefix, bytes int) bool {
	return bytes <= cap(a.frames)-len(a.frames)-prefix && len(a.pointers) < cap(a.pointers)
}

// claim returns the room for a frame, which must fit.
func (a *Adder) claim(partition, prefix, bytes int) []byte {
	start, count := len(a.frames), len(a.pointers)
	a.frames = a.frames[:start+prefix+bytes]
	a.pointers = a.pointers[:count+1]
	a.pointers[count] = pointer(partition, start)
	return a.frames[start:]
}

// Add copies a record that has no key.
func (a *Adder) Add(partition int, record []byte) error {
	if err := a.guard.Enter(); err != nil {
		return err
	}
	if uint(partition) >= a.partitions || !a.fits(serde.HeaderSize, len(record)) || a.life.Err() != nil {
		return a.guard.Leave(a.addSlowly(partition, serde.Record{Value: record}))
	}
	frame := a.claim(partition, serde.HeaderSize, len(record))
	binary.BigEndian.PutUint32(frame, uint32(len(record)))
	copyShort(frame[serde.HeaderSize:], record)
	a.note(1, len(record))
	return a.guard.Leave(nil)
}

// shortPrefix is what precedes a key whose length takes one byte.
const shortPrefix = serde.HeaderSize + 1

// AddKeyed copies a key and a value.
func (a *Adder) AddKeyed(partition int, key, value []byte) error {
	const prefix = shortPrefix
	if err := a.guard.Enter(); err != nil {
		return err
	}
	if uint(partition) >= a.partitions || len(key) > serde.ShortKey || len(value) > bufferBytes ||
		!a.fits(prefix, len(key)+len(value)) || a.life.Err() != nil {
		return a.guard.Leave(a.addSlowly(partition, serde.Record{Key: key, Value: value, Keyed: true}))
	}
	frame := a.claim(partition, prefix, len(key)+len(value))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-serde.HeaderSize))
	frame[serde.HeaderSize] = byte(len(key))
	copyShort(frame[prefix:], key)
	if len(value) > 0 {
		copyShort(frame[prefix+len(key):], value)
	}
	a.note(1, len(key)+len(value))
	return a.guard.Leave(nil)
}

// AddBatch is AddKeyed for each record, and returns how many it has added.
func (a *Adder) AddBatch(records []partfile.Record) (added int, err error) {
	if err := a.guard.Enter(); err != nil {
		return 0, err
	}
	for added < len(records) && err == nil {
		if a.life.Err() == nil {
			added += a.putShort(records[added:])
		}
		if added < len(records) {
			r := &records[added]
			if err = a.addSlowly(r.Partition, serde.Record{Key: r.Key, Value: r.Value, Keyed: true}); err == nil {
				added++
			}
		}
	}
	return added, a.guard.Leave(err)
}

// putShort adds the first records that need no care to the buffer, and returns their count.
func (a *Adder) putShort(records []partfile.Record) (count int) {
	if a.partitions == 0 {
		return 0
	}
	start, first := len(a.frames), len(a.pointers)
	pointers := a.pointers[first:min(cap(a.pointers), first+len(records))]
	records = records[:len(pointers)]
	end := start
	for ; count < len(records); count++ {
		r := &records[count]
		size := shortPrefix + len(r.Key) + len(r.Value)
		if uint(r.Partition) >= a.partitions || len(r.Key) > serde.ShortKey || uint(size) > uint(cap(a.frames)-end) {
			break
		}
		pointers[count] = pointer(r.Partition, end)
		frame := unchecked.To(a.frames).Add(end) // The buffer has room for it, and the pointers lie behind that.
		end += size
		frame.SetLength(size - serde.HeaderSize)
		*frame.Add(serde.HeaderSize).Byte() = byte(len(r.Key))
		switch to := frame.Add(shortPrefix); {
		case uint(len(r.Key)-8) <= 8:
			to.Copy8(r.Key)
		default:
			copy(to.Slice(len(r.Key)), r.Key)
		}
		switch to := frame.Add(shortPrefix + len(r.Key)); {
		case uint(len(r.Value)-8) <= 8:
			to.Copy8(r.Value)
		case uint(len(r.Value)-16) <= 16:
			to.Copy16(r.Value)
		case len(r.Value) > 0:
			copy(to.Slice(len(r.Value)), r.Value)
		}
	}
	a.frames, a.pointers = a.frames[:end], a.pointers[:first+count]
	a.note(count, end-start-count*shortPrefix)
	return count
}

// addSlowly adds any record, or says why not.
func (a *Adder) addSlowly(partition int, record serde.Record) error {
	set := a.builder.set
	if a.closed {
		return fmt.Errorf("adder: %w", errs.ErrClosed)
	}
	if err := set.CheckAdding(); err != nil {
		return err
	}
	if err := set.Config.CheckPartition(partition); err != nil {
		return err
	}
	size, err := record.FrameSize()
	if err != nil || a.put(partition, record, size) {
		return err
	}
	if err := a.acquireBuffer(); err != nil {
		return err
	}
	if err := a.flush(); err != nil || a.put(partition, record, size) {
		return err
	}
	if err := a.builder.addLarge(a.track, partition, record, size); err != nil {
		return err
	}
	a.count(size, 1, len(record.Key)+len(record.Value))
	return nil
}

// put adds a record to the buffer, if it fits.
func (a *Adder) put(partition int, record serde.Record, size int) bool {
	bytes := len(record.Key) + len(record.Value)
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.fits(size-bytes, bytes) {
		return false
	}
	record.AppendFrame(a.claim(partition, size-bytes, bytes)[:0])
	a.note(1, bytes)
	return true
}

// acquireBuffer gets an adder its buffer. That joins the account's minimum, since no spill can release it.
func (a *Adder) acquireBuffer() (err error) {
	b, set := a.builder, a.builder.set
	if a.hasBuffer {
		return nil
	}
	if a == &b.own { // it is part of fixedMemory
		a.useHeap()
		return nil
	}
	defer set.Report(&err)
	if err := set.Account.AddMin(set.Life, bufferMemory); err != nil { // not in a turn, as this set may be the one to spill
		if ended := set.CheckAdding(); ended != nil {
			return ended
		}
		return err
	}
	return set.Build(func() error {
		err := a.takeBuffer()
		if err != pagepool.ErrRefused {
			return err
		}
		if err := set.Empty(); err != nil {
			return err
		}
		return a.takeBuffer()
	})
}

func (a *Adder) takeBuffer() (err error) {
	set := a.builder.set
	if a.mapped {
		a.page, err = set.Take(set.Life, bufferMemory)
		if err == nil {
			a.use(a.page.Bytes())
		}
	} else if err = set.Reserve(set.Life, bufferMemory); err == nil {
		a.useHeap()
	}
	return err
}

func (a *Adder) useHeap() {
	a.heap = idleBuffers.Get().(*[bufferMemory]byte)
	a.use(a.heap[:])
}

func (a *Adder) use(memory []byte) {
	a.hasBuffer = true
	a.frames = memory[:0:bufferBytes]
	a.pointers = sys.Words(memory[bufferBytes:bufferMemory])[:0]
}

// dropBuffer makes the adder accept nothing. Another goroutine may call it only if the buffer is mapped.
func (a *Adder) dropBuffer() {
	a.mu.Lock()
	page, heap := a.page, a.heap
	a.page, a.heap, a.frames, a.pointers = pagepool.Page{}, nil, nil, nil
	a.mu.Unlock()
	a.builder.set.Account.Free(page)
	if heap != nil {
		idleBuffers.Put(heap)
	}
}

// flush moves the buffer's records into sort buffers.
func (a *Adder) flush() error {
	for !a.pass() {
		if err := a.builder.set.Build(func() error { return a.builder.openSortBuffer(a.track, 0) }); err != nil {
			return err
		}
	}
	return nil
}

// pass moves as many records as fit into the sort buffer that is filling, and reports whether that was all.
func (a *Adder) pass() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cutoff := a.builder.set.Cutoff(); cutoff != nil && a.passed == 0 {
		a.dropAfter(*cutoff)
	}
	if a.passed < len(a.pointers) {
		a.passed += a.track.add(a.frames, a.pointers[a.passed:])
	}
	if a.passed < len(a.pointers) {
		return false
	}
	a.reset()
	return true
}

// dropAfter drops the records whose keys are after a key.
func (a *Adder) dropAfter(cutoff []byte) {
	kept, end := 0, 0
	for _, p := range a.pointers {
		if frame := a.frames[offsetOf(p):]; bytes.Compare(serde.TrustedKey(frame), cutoff) <= 0 {
			a.pointers[kept] = pointer(partitionOf(p), end)
			kept++
			end += copy(a.frames[end:], frame[:serde.FrameSize(frame)])
		}
	}
	a.frames, a.pointers = a.frames[:end], a.pointers[:kept]
}

func (a *Adder) reset() {
	a.count(len(a.frames), 0, 0)
	a.frames = a.frames[:0]
	a.pointers = a.pointers[:0]
	a.passed = 0
}

// count moves the adder's tally to the sorter's, with some records that have not been in its buffer.
func (a *Adder) count(frames, records, bytes int) {
	all := &a.builder.adders
	a.builder.seen.Add(int64(frames))
	all.mu.Lock()
	defer all.mu.Unlock()
	buffered, bufferedBytes := a.tally()
	all.records += buffered + int64(records)
	all.bytes += bufferedBytes + int64(bytes)
	atomic.StoreUint32(&a.filled, 0)
}

// Close hands an adder's last records to the sorter. It may be called twice.
func (a *Adder) Close() error {
	b, set := a.builder, a.builder.set
	if overlap := a.guard.Enter(); overlap != nil {
		return set.Fail(overlap)
	}
	if a.closed {
		return a.guard.Leave(nil)
	}
	err := set.CheckAdding()
	if err == nil {
		err = a.flush()
	}
	if err == nil && a.track.rank > 0 {
		err = set.Build(func() error { return b.closeTrack(a.track) })
	}
	err = set.Fail(a.guard.Leave(err))
	a.leave()
	return err
}

func (a *Adder) leave() {
	account, all := a.builder.set.Account, &a.builder.adders
	a.closed = true
	a.dropBuffer()
	if a.hasBuffer && !a.mapped {
		account.Release(bufferMemory)
	}
	if a.hasBuffer {
		account.LowerMin(bufferMemory)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, a)
	all.ranked -= min(a.track.rank, 1)
}
