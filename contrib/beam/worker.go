package beamsort

import (
	"cmp"
	"sync"

	"github.com/tungsort/tungsort/pagealloc"
)

// Resources are what the sorts of one worker process share. The zero value works.
type Resources struct {
	// Memory is the pool's limit. 0 means 256 MiB. Each sort that is under way needs about 1 MiB of
	// it, and one that finds no room fails with [pagealloc.ErrBudget].
	Memory int64
	// TempDir holds the spill files. Empty means [os.TempDir].
	TempDir string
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

func workerResources() (pool *pagealloc.Pool, tempDir string, err error) {
	worker.Lock()
	defer worker.Unlock()
	if worker.pool == nil {
		worker.pool, err = pagealloc.NewPool(cmp.Or(worker.Memory, 256<<20))
	}
	return worker.pool, worker.TempDir, err
}
