package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

// Options are a manager's settings. The zero value works.
type Options struct {
	// Memory is the limit of the pool that all tasks share. 0 means 256 MiB.
	Memory int64
	// Pool, in place of Memory, is a pool shared with others. The manager does not close it.
	Pool *pagealloc.Pool
	// TempDir holds spills. Empty means the directory of a built-in storage, or else what it does in
	// [unsafesort.Options].
	TempDir string
	// Disk, in place of TempDir, gives spills a shared limit, several directories or encryption. The files of
	// the hash writer are its output, so they are not on it.
	Disk *spilldisk.Disk
	// MaxDisk caps the bytes that one task spills. 0 means no cap.
	MaxDisk  int64
	Codec    partfile.Codec
	Checksum partfile.Checksum
	// Sync makes commits survive a power cut.
	Sync bool
	// Workers is the most goroutines that work for one task, its own included. 0 picks from GOMAXPROCS.
	// Those that only wait for a storage do not count.
	Workers int
	// Tasks is the most that an operator runs at once. 0 means GOMAXPROCS. Fewer run in a small pool.
	Tasks int
	// Writer is used for every shuffle that it fits, and that forces none.
	Writer WriterKind
	// BypassThreshold is the most partitions for which the bypass writer is picked. 0 means 200, and
	// a negative number never picks it.
	BypassThreshold int
	// SpillAfter makes the base sorter spill after this many records. 0 leaves that to the pool.
	SpillAfter int
	// Observer hears of every task's spills, merge passes, waits for memory and commits. If it panics at a
	// commit that has succeeded, the manager's Close returns that.
	Observer unsafesort.Observer
}

// A Manager holds registered shuffles, and the pool that their tasks share. It is safe from any
// goroutine.
type Manager struct {
	storage   Storage
	directory *directory // storage, if that is built in
	opts      Options
	pool      *pagealloc.Pool

	unreported atomic.Pointer[errs.PanicError] // for Close

	mu       sync.Mutex
	shuffles map[int]*registration // nil once closed
}

// NewManager returns a manager whose outputs are in storage. It must be closed.
func NewManager(storage Storage, opts Options) (_ *Manager, err error) {
	m := &Manager{storage: storage, opts: opts, pool: opts.Pool, shuffles: make(map[int]*registration)}
	m.directory, _ = storage.(*directory)
	if m.directory != nil && opts.Disk == nil {
		m.opts.TempDir = cmp.Or(opts.TempDir, m.directory.dir)
	}
	m.opts.BypassThreshold = cmp.Or(opts.BypassThreshold, 200)
	m.opts.Tasks = cmp.Or(opts.Tasks, runtime.GOMAXPROCS(0))
	switch {
	case storage == nil:
		err = errors.New("a storage is missing")
	case opts.Pool != nil && opts.Memory != 0:
		err = errors.New("options Memory and Pool exclude each other")
	case opts.Tasks < 0:
		err = fmt.Errorf("option Tasks is negative: %d", opts.Tasks)
	case opts.SpillAfter < 0:
		err = fmt.Errorf("option SpillAfter is negative: %d", opts.SpillAfter)
	default:
		err = errors.Join(m.config(1).Check(), m.fits(opts.Writer, false))
	}
	if err == nil && m.pool == nil {
		m.pool, err = pagealloc.NewPool(cmp.Or(opts.Memory, 256<<20))
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// config is the manager's options as a run set takes them.
func (m *Manager) config(partitions int) runset.Config {
	return runset.Config{
		Partitions: partitions, Keyed: true, Codec: serde.Codec(m.opts.Codec), Checksum: serde.Checksum(m.opts.Checksum),
		Pool: m.pool, TempDir: m.opts.TempDir, Disk: m.opts.Disk, MaxDisk: m.opts.MaxDisk, Workers: m.opts.Workers,
		Observer: runset.Observing(m.opts.Observer),
	}
}

// sorterOptions is the same for the key sorter.
func (m *Manager) sorterOptions(partitions int) unsafesort.Options {
	return unsafesort.Options{
		Partitions: partitions, Pool: m.pool, Codec: m.opts.Codec, Checksum: m.opts.Checksum,
		TempDir: m.opts.TempDir, Disk: m.opts.Disk, MaxDisk: m.opts.MaxDisk, Workers: m.opts.Workers, Sync: m.opts.Sync,
		Observer: m.opts.Observer,
	}
}

// storesOnce reports whether a map task's output is read only once. A caller's storage may try again.
func (m *Manager) storesOnce() bool { return m.directory != nil }

// Pool returns the pool that the manager's tasks share.
func (m *Manager) Pool() *pagealloc.Pool { return m.pool }

var errRegistered = errors.New("registered already")

// register notes a shuffle, and the outputs that the storage has of it.
func (m *Manager) register(ctx context.Context, id, maps, partitions int, temporary bool) (*registration, error) {
	if id < 0 || id > math.MaxInt32 || maps < 0 || maps > math.MaxInt32 {
		return nil, fmt.Errorf("its number, and its count of map tasks (%d), must be from 0 to %d", maps, math.MaxInt32)
	}
	r := &registration{manager: m, temporary: temporary, access: newAccess()}
	r.tracker = Tracker{shuffle: id, maps: maps, partitions: partitions, statuses: make(map[int]MapStatus)}
	if err := r.findOutputs(ctx); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.shuffles == nil:
		return nil, fmt.Errorf("manager: %w", ErrClosed)
	case m.shuffles[id] != nil, temporary && len(r.tracker.statuses) > 0:
		return nil, errRegistered
	}
	m.shuffles[id] = r
	return r, nil
}

// Unregister ends a shuffle and deletes its outputs. It waits, until ctx ends, for commits that are
// under way, and later ones fail. A number that is not registered is no error. After a failure it may
// be called again.
func (m *Manager) Unregister(ctx context.Context, id int) error {
	m.mu.Lock()
	r := m.shuffles[id]
	m.mu.Unlock()
	if r == nil {
		return nil
	}
	r.access.end()
	if err := r.finish(ctx, true); err != nil {
		return fmt.Errorf("unregister shuffle %d: %w", id, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.shuffles[id] == r {
		delete(m.shuffles, id)
	}
	return nil
}

// Close ends all shuffles, and waits for commits that are under way. It deletes the outputs of
// operators, and leaves those of [Register] for a later manager to find. Writers that are open must
// still be aborted. It may be called twice.
func (m *Manager) Close() (err error) {
	m.mu.Lock()
	shuffles := m.shuffles
	m.shuffles = nil
	m.mu.Unlock()
	for _, r := range shuffles {
		r.access.end()
	}
	for _, r := range shuffles {
		err = errors.Join(err, r.finish(context.Background(), r.temporary))
	}
	if m.opts.Pool == nil {
		err = errors.Join(err, m.pool.Close())
	}
	if panicked := m.unreported.Swap(nil); panicked != nil {
		err = errors.Join(err, panicked)
	}
	return err
}
