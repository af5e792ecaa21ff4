package beamsort

import (
	"cmp"
	"sync"

	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

// Resources are what the sorts of one worker process share. The zero value works.
type Resources struct {
	// Memory is the pool's limit. 0 means 256 MiB. Each sort that is under way needs about 1 MiB of
	// it, and one that finds no room fails with [pagealloc.ErrBudget].
	Memory int64
	// TempDir holds the spill files. Empty means [os.TempDir].
	TempDir string
	// Disk, in place of TempDir, gives the spills one limit, several directories or encryption.
	Disk *spilldisk.Disk
	// Observer hears of each sort's spills, merge passes and waits for memory.
	Observer unsafesort.Observer
}

// worker is this process. Its pool is made by the first sort, and lasts as long as the process.
var worker struct {
	sync.Mutex
	Resources
	pool *pagealloc.Pool
}

// Configure sets the resources of every worker. Call it from an init function or before beam.Init,
// which is all of main that a worker runs. It panics after the first sort.
func Configure(r Resources) {
	worker.Lock()
	defer worker.Unlock()
	if worker.pool != nil {
		panic("beamsort: Configure was called after the first sort")
	}
	worker.Resources = r
}

// sorterOptions leaves a sort one worker, since the runner already gives each core a bundle.
func sorterOptions() (opts unsafesort.Options, err error) {
	worker.Lock()
	defer worker.Unlock()
	if worker.pool == nil {
		worker.pool, err = pagealloc.NewPool(cmp.Or(worker.Memory, 256<<20))
	}
	return unsafesort.Options{
		Pool: worker.pool, TempDir: worker.TempDir, Disk: worker.Disk, Observer: worker.Observer, Workers: 1, ReadOnce: true,
	}, err
}
