package pagepool

import (
	"os"

	"github.com/tungsort/tungsort/internal/sys"
)

// front is the start of a page, which its owner has released while it still uses the rest. It counts
// as idle, and goes back to the system only when idle pages do, because a page that is soon freed
// whole can then be reused without a fault.
type front struct {
	freed  int
	cooled int // how much of that has gone back to the system
}

// freeFront extends the front of a page to at most size bytes, and returns how much it has grown.
func (p *Pool) freeFront(e extent, size int) int {
	f := p.fronts[e]
	more := size/os.Getpagesize()*os.Getpagesize() - f.freed
	if more <= 0 {
		return 0
	}
	sys.Poison(e.bytes()[f.freed:][:more])
	f.freed += more
	if p.fronts == nil {
		p.fronts = make(map[extent]front)
	}
	p.fronts[e] = f
	p.warmFronts += int64(more)
	if !p.closed {
		p.watchIdle()
	}
	return more
}

// dropFront forgets the front of a page that is freed, and reports whether all of the page is resident.
func (p *Pool) dropFront(e extent) (whole bool) {
	f := p.fronts[e]
	delete(p.fronts, e)
	p.warmFronts -= int64(f.freed - f.cooled)
	return f.cooled == 0
}

// coolFronts gives at least want bytes back to the system, if the fronts have them.
func (p *Pool) coolFronts(want int64) {
	for e, f := range p.fronts {
		if want <= 0 || p.warmFronts == 0 {
			return
		}
		warm := e.bytes()[f.cooled:f.freed]
		if len(warm) == 0 {
			continue
		}
		sys.Decommit(warm)
		p.fronts[e] = front{freed: f.freed, cooled: f.freed}
		p.warmFronts -= int64(len(warm))
		want -= int64(len(warm))
	}
}
