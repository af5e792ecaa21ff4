package unsafesort_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

// This file has uses of a sorter in which work overlaps, and a trap that springs at one of their calls.

// A site is a kind of call. Mappings and the calls that name files are few, so each has a site of its
// own, where a thin sweep would otherwise pass them by.
type site int

const (
	atMap site = iota
	atWrite
	atRead
	atOtherCall
	atCompare
	atCombine
	atWriter
	atObserver
	siteCount
)

var (
	systemSites   = []site{atMap, atWrite, atRead, atOtherCall}
	callbackSites = []site{atCompare, atCombine, atWriter, atObserver}
)

func (s site) String() string {
	return [siteCount]string{"mmap", "write", "read", "another call", "Compare", "Combine", "the writer", "the observer"}[s]
}

// A trap counts the calls of each site, and acts in place of one of them. The zero value only counts.
type trap struct {
	site    site
	at      int64
	lasting bool // it acts at every later call too, so also while the sorter cleans up
	act     func() error

	calls            [siteCount]atomic.Int64
	sprung, disarmed atomic.Bool
}

func (tr *trap) String() string { return fmt.Sprintf("call %d of %v", tr.at, tr.site) }

func (tr *trap) reach(s site) error {
	n := tr.calls[s].Add(1)
	if tr.act == nil || s != tr.site || n < tr.at || n > tr.at && !tr.lasting || tr.disarmed.Load() {
		return nil
	}
	tr.sprung.Store(true)
	return tr.act()
}

func (tr *trap) hook(call sys.Call) error {
	switch call.Op {
	case sys.OpMap:
		return tr.reach(atMap)
	case sys.OpWrite, sys.OpCopy:
		return tr.reach(atWrite)
	case sys.OpRead:
		return tr.reach(atRead)
	}
	return tr.reach(atOtherCall)
}

// in returns k with callbacks that reach the trap.
func (tr *trap) in(k kind) kind {
	if compare := k.compare; compare != nil {
		k.compare = func(a, b []byte) int {
			_ = tr.reach(atCompare)
			return compare(a, b)
		}
	}
	if combine := k.combine; combine != nil {
		k.combine = func(dst, key, older, newer []byte) ([]byte, error) {
			if err := tr.reach(atCombine); err != nil {
				return nil, err
			}
			return combine(dst, key, older, newer)
		}
	}
	return k
}

// Observe makes the trap an observer.
func (tr *trap) Observe(context.Context, unsafesort.Event) { _ = tr.reach(atObserver) }

type trappedWriter struct {
	trap *trap
	to   io.Writer
}

func (w trappedWriter) Write(p []byte) (int, error) {
	if err := w.trap.reach(atWriter); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}

// A workload is one use of a sorter. Each adder has partitions of its own, so the result is defined.
type workload struct {
	name   string
	kind   kind
	opts   unsafesort.Options
	limit  int
	adders int // 0 means the sorter's own Add
	input  recordSource
	read   func(*attempt, context.Context) error
	spills bool // it is meant to
	// shares makes opts.Memory the limit of a pool. A fault in a spill for another user goes unreported.
	shares bool
	// onDisk spills to an encrypted disk of two directories, of which one fills up, and has an observer.
	onDisk bool
}

// A recordSource makes about that many bytes of records.
type recordSource struct{ bytes, valueSize, keys int }

const workloadPartitions = 3

// addingHeads keeps a value's size, so that the hash table folds in place, and changes with any record
// that is lost or repeated.
var addingHeads = kind{name: "heads", keyed: true, combine: func(dst, _, older, newer []byte) ([]byte, error) {
	dst = binary.BigEndian.AppendUint64(dst, binary.BigEndian.Uint64(older)+binary.BigEndian.Uint64(newer))
	return append(dst, newer[8:]...), nil
}}

var (
	comparing            = kind{name: "compare", keyed: true, compare: bytes.Compare}
	comparingAndCombined = kind{name: "compare-heads", keyed: true, compare: bytes.Compare, combine: addingHeads.combine}
)

// Sort buffers are sealed side by side from a budget of 8 MiB, and spills run in the background from 16 MiB.
var workloads = []workload{
	{
		name: "adders", kind: partitioning, opts: unsafesort.Options{Memory: 2 * mib, Codec: partfile.LZ4}, adders: 3,
		input: recordSource{4 * mib, 400, 1 << 20}, read: (*attempt).commit, spills: true,
	},
	{
		name: "hash table", kind: addingHeads, opts: unsafesort.Options{Memory: 8 * mib}, adders: 3,
		input: recordSource{12 * mib, 700, 12_000}, read: (*attempt).writeOutput, spills: true,
	},
	{
		name: "limit in memory", kind: comparingAndCombined, opts: unsafesort.Options{Memory: 8 * mib}, limit: 200,
		input: recordSource{3 * mib, 700, 3000}, read: (*attempt).all,
	},
	{
		name: "limit on disk", kind: sorting, opts: unsafesort.Options{Memory: mib}, limit: 700, adders: 2,
		input: recordSource{2 * mib, 700, 1 << 20}, read: (*attempt).commit, spills: true,
	},
	{
		name: "read once", kind: comparing, opts: unsafesort.Options{Memory: 2 * mib, ReadOnce: true},
		input: recordSource{3 * mib, 700, 1 << 20}, read: (*attempt).commit, spills: true,
	},
	{
		name: "ranges", kind: comparingAndCombined, opts: unsafesort.Options{Memory: mib},
		input: recordSource{2 * mib, 700, 3000}, read: (*attempt).ranges, spills: true,
	},
	{
		name: "spilled for another", kind: addingHeads, opts: unsafesort.Options{Memory: 8 * mib}, shares: true,
		input: recordSource{3 * mib, 700, 3000}, read: (*attempt).allAfterASqueeze, spills: true,
	},
	{
		name: "encrypted disk", kind: sorting, opts: unsafesort.Options{Memory: mib, ReadOnce: true}, adders: 2, onDisk: true,
		input: recordSource{3 * mib, 700, 1 << 20}, read: (*attempt).commit, spills: true,
	},
	{
		name: "background spills", kind: comparingAndCombined, opts: unsafesort.Options{Memory: 16 * mib}, adders: 2,
		input: recordSource{26 * mib, 900, 1 << 16}, read: (*attempt).commit, spills: true,
	},
}

func (source recordSource) records() []record {
	random, records := testkit.Rand(3), make([]record, source.bytes/source.valueSize)
	for i := range records {
		key := uint32(random.IntN(source.keys))
		records[i] = record{Partition: int(key % workloadPartitions), Key: binary.BigEndian.AppendUint32(nil, key), Value: cut(random, source.valueSize)}
	}
	return records
}

// A preparedWorkload has its input, and the result that it must give.
type preparedWorkload struct {
	workload
	records, want  []record
	smallDirectory string // empty unless the workload is onDisk
}

func (w workload) prepare(t *testing.T) preparedWorkload {
	records, kept := w.input.records(), make([]int, workloadPartitions)
	want := slices.DeleteFunc(w.kind.model(records), func(r record) bool {
		kept[r.Partition]++
		return w.limit > 0 && kept[r.Partition] > w.limit
	})
	prepared := preparedWorkload{workload: w, records: records, want: want}
	if w.onDisk {
		prepared.smallDirectory = testkit.CrampedDirectories(t, 900<<10)[0]
	}
	return prepared
}

// An attempt is one run of a workload, which leaves nothing in dir but an output named "out".
type attempt struct {
	preparedWorkload
	trap   *trap
	dir    string
	sorter sorter
	pool   *pagealloc.Pool // nil unless the workload shares
	disk   *spilldisk.Disk // nil unless it is onDisk
}

func (a *attempt) prefix() string { return filepath.Join(a.dir, "out") }

func (a *attempt) open(ctx context.Context, workers int) (err error) {
	k, opts := a.trap.in(a.kind), a.opts
	opts.Partitions = workloadPartitions
	opts.Workers = workers
	if a.onDisk {
		a.disk, err = spilldisk.New(spilldisk.Options{Dirs: []string{a.smallDirectory, a.dir}, Encrypt: true})
		if err != nil {
			return err
		}
		opts.Disk = a.disk
		opts.Observer = a.trap
	} else {
		opts.TempDir = a.dir
	}
	if opts.Codec == 0 {
		opts.Codec = partfile.None
	}
	if a.shares {
		if a.pool, err = pagealloc.NewPool(opts.Memory); err != nil {
			return err
		}
		opts.Pool = a.pool
	}
	if !k.keyed {
		s, err := unsafesort.New(ctx, opts)
		a.sorter = byPartition{s}
		return err
	}
	s, err := unsafesort.NewKeySorter(ctx, unsafesort.KeyOptions{Options: opts, Compare: k.compare, Combine: k.combine, Limit: int64(a.limit)})
	a.sorter = byKey{s}
	return err
}

func (a *attempt) close() error {
	if a.pool != nil {
		defer a.pool.Close()
	}
	err := a.sorter.Close()
	if a.disk != nil && a.disk.Stats().Used != 0 {
		return fmt.Errorf("after Close, the disk is %+v", a.disk.Stats())
	}
	return err
}

var errEndedGoroutine = errors.New("the goroutine has ended")

// sideBySide runs each call on a goroutine of its own, which it may end.
func sideBySide(count int, call func(i int) error) error {
	var running sync.WaitGroup
	results := make([]error, count)
	for i := range count {
		results[i] = errEndedGoroutine
		running.Go(func() { results[i] = call(i) })
	}
	running.Wait()
	return errors.Join(results...)
}

func (a *attempt) add() error {
	if a.adders == 0 {
		return sideBySide(1, func(int) error { return addAll(a.sorter, a.records) })
	}
	return sideBySide(a.adders, func(i int) (err error) {
		add, adder, err := a.newAdder()
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, adder.Close()) }()
		for _, r := range a.records {
			if r.Partition%a.adders == i && err == nil {
				err = add(r)
			}
		}
		return err
	})
}

func (a *attempt) newAdder() (add func(record) error, _ io.Closer, _ error) {
	if s, keyed := a.sorter.(byKey); keyed {
		adder, err := s.NewAdder()
		return func(r record) error { return adder.Add(r.Partition, r.Key, r.Value) }, adder, err
	}
	adder, err := a.sorter.(byPartition).NewAdder()
	return func(r record) error { return adder.Add(r.Partition, r.Value) }, adder, err
}

// finish reads the sorter in the workload's way. A wrong result is an errWrong.
func (a *attempt) finish(ctx context.Context) error {
	return sideBySide(1, func(int) error { return a.read(a, ctx) })
}

func (a *attempt) all(ctx context.Context) error { return check(a.sorter.All(ctx), a.want) }

// allAfterASqueeze first has another user of the pool spill the sorter, on that user's goroutine.
func (a *attempt) allAfterASqueeze(ctx context.Context) error {
	_ = sideBySide(1, func(int) error { // only the sorter's fate matters
		other, err := a.pool.Open(ctx, pagealloc.AccountOptions{Min: a.opts.Memory - mib})
		if err == nil {
			other.Close()
		}
		return err
	})
	return a.all(ctx)
}

func (a *attempt) commit(ctx context.Context) error {
	if _, err := a.sorter.Commit(ctx, a.prefix()); err != nil {
		if left, _ := filepath.Glob(a.prefix() + "*"); len(left) > 0 {
			return errWrong{fmt.Errorf("%w left %v", err, left)}
		}
		return err
	}
	return wrongUnlessNil(checkOutput(a.prefix(), a.want))
}

func (a *attempt) writeOutput(ctx context.Context) error {
	var data bytes.Buffer
	index, err := a.sorter.WriteOutput(ctx, trappedWriter{a.trap, &data})
	if err != nil {
		return err
	}
	return wrongUnlessNil(check(partfile.Decode(background, &data, index, 0, workloadPartitions), a.want))
}

func wrongUnlessNil(err error) error {
	if err == nil {
		return nil
	}
	return errWrong{err}
}

// ranges splits each partition in two, and reads all the halves at once.
func (a *attempt) ranges(ctx context.Context) error {
	s := a.sorter.(byKey)
	return sideBySide(workloadPartitions, func(partition int) error {
		bounds, err := s.Split(ctx, partition, 2)
		if err != nil {
			return err
		}
		bounds = slices.Concat([][]byte{nil}, bounds, [][]byte{nil})
		return sideBySide(len(bounds)-1, func(i int) error {
			from, to := bounds[i], bounds[i+1]
			return check(s.Range(ctx, partition, from, to), slices.Collect(a.wantBetween(partition, from, to)))
		})
	})
}

func (a *attempt) wantBetween(partition int, from, to []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		for _, r := range a.want {
			if r.Partition == partition && bytes.Compare(r.Key, from) >= 0 && (to == nil || bytes.Compare(r.Key, to) < 0) && !yield(r) {
				return
			}
		}
	}
}
