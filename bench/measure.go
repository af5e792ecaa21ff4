package main

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"
)

// A measure is one quantity, named as its column is.
type measure string

const (
	wallTime    measure = "Time"
	userTime    measure = "User"
	systemTime  measure = "System"
	userPerGB   measure = "User per GB"
	outputSize  measure = "Output"
	gcTime      measure = "GC CPU"
	gcCycles    measure = "GC cycles"
	allocations measure = "Allocations"
	peakRSS     measure = "Peak RSS"
	cpuTime     measure = "User and system"
	coresBusy   measure = "Cores busy"
	serialShare measure = "Serial share"
	peakDisk    measure = "Peak disk"
	unevenness  measure = "Worst range, off its share"
	lookupRate  measure = "Lookups per second"
	bytesRead   measure = "Bytes read by each"
	spills      measure = "Spills"
	p50         measure = "p50"
	p99         measure = "p99"
	p999        measure = "p99.9"
	waitP50     measure = "Wait, p50"
	waitP99     measure = "Wait, p99"
	longestWait measure = "Longest wait"
	jobsDone    measure = "Jobs"
	sortRate    measure = "Records sorted per second"

	skippedByShipped measure = "Skipped by shipped"
	skippedByPart    measure = "Skipped by part"
)

// timesAnd returns the columns of wall, user and system time, and then others.
func timesAnd(others ...measure) []measure {
	return append([]measure{wallTime, userTime, systemTime}, others...)
}

// A sample is what one run measured, in seconds, bytes and counts.
type sample map[measure]float64

func (m measure) format(v float64) string {
	switch {
	case m == peakRSS:
		return fmt.Sprintf("%.0f MiB", v/mib)
	case m == coresBusy:
		return fmt.Sprintf("%.2f", v)
	case m == unevenness || m == serialShare || m == skippedByShipped || m == skippedByPart:
		return fmt.Sprintf("%.1f%%", 100*v)
	case m == outputSize || m == peakDisk:
		return fmt.Sprintf("%.1f MB", v/1e6)
	case m == gcCycles || m == allocations || m == sortRate || m == lookupRate || m == bytesRead || m == spills || m == jobsDone || v == 0:
		return fmt.Sprintf("%.0f", v)
	case v >= 0.1:
		return fmt.Sprintf("%.2f s", v)
	case v >= 1e-3:
		return fmt.Sprintf("%.1f ms", v*1e3)
	default:
		return fmt.Sprintf("%.1f µs", v*1e6)
	}
}

// timed measures work in this process. The peak RSS is that of the process so far.
func timed(work func() error) (sample, error) {
	before, _ := counters()
	start := time.Now()
	err := work()
	elapsed := time.Since(start)
	got, peak := counters()
	for m, v := range before {
		got[m] -= v
	}
	got[cpuTime] = got[userTime] + got[systemTime]
	got[wallTime], got[peakRSS] = elapsed.Seconds(), peak
	return got, err
}

// timing makes a run of work, all of which is timed.
func timing(work func() error) run { return func() (sample, error) { return timed(work) } }

func counters() (sums sample, peak float64) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	var heap runtime.MemStats                          // exact, where package metrics lags by each processor's cache
	runtime.ReadMemStats(&heap)
	gc := []metrics.Sample{{Name: "/cpu/classes/gc/total:cpu-seconds"}}
	metrics.Read(gc)
	return sample{
		userTime:    seconds(usage.Utime),
		systemTime:  seconds(usage.Stime),
		gcTime:      gc[0].Value.Float64(),
		gcCycles:    float64(heap.NumGC),
		allocations: float64(heap.Mallocs),
	}, peakBytes(&usage)
}

func seconds(t syscall.Timeval) float64 { return float64(t.Nano()) / 1e9 }

func peakBytes(u *syscall.Rusage) float64 { return float64(u.Maxrss) * 1024 }
