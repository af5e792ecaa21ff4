package runset

import "time"

// Stats are documented in package unsafesort, whose type has the same fields.
type Stats = struct {
	Records, BytesIn, BytesOut                                   int64
	Spills, SpilledBytes, SpilledMemory, MergePasses, PeakMemory int64
	SortTime, SpillTime, MergeTime, WaitTime                     time.Duration
	DiskUsed, PeakDisk, MergeDone, MergeTotal                    int64
}

// Stats returns the figures that a set keeps, whatever its builder. It is safe from any goroutine.
func (s *Set) Stats() Stats {
	stats := Stats{
		BytesOut: s.bytesOut.Load(), PeakMemory: s.Account.Usage().Peak, MergePasses: s.passes.Load(),
		Spills: s.spills.Load(), SpilledBytes: s.spilledBytes.Load(), SpilledMemory: s.spilledMemory.Load(),
		SpillTime: time.Duration(s.spillTime.Load()), MergeTime: time.Duration(s.mergeTime.Load()), WaitTime: time.Duration(s.waitTime.Load()),
	}
	stats.DiskUsed, stats.PeakDisk = s.disk.Usage()
	if p := s.progress.Load(); p != nil {
		done := p.done.Load()
		stats.MergeTotal = p.total.Load()
		stats.MergeDone = min(done, stats.MergeTotal) // the sizes of some runs are estimates
	}
	return stats
}
