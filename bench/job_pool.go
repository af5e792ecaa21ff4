package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/unsafesort"
)

const (
	fullPoolTime     = 10 * time.Second
	pauseBetweenJobs = 5 * time.Millisecond
)

// fullPoolJob measures how long small sorts take, and wait for memory, while large ones hold all of it.
func (l lab) fullPoolJob() job {
	in := l.input("tera", 10e6)
	prepare := func(ctx context.Context) (run, error) {
		keys, err := in.load()
		if err != nil {
			return nil, err
		}
		pool, err := pagealloc.NewPool(budget)
		opts := unsafesort.KeyOptions{Options: unsafesort.Options{Pool: pool, TempDir: l.tempDir(), Workers: processThreads}}
		return func() (sample, error) { return l.onFullPool(ctx, opts, &keys) }, err
	}
	return job{
		name: "full-pool", title: "sorts of 1 MiB, from New to Close, while two sorts of 1 GB fill their pool of 256 MiB",
		inputs: []input{in}, columns: []measure{p99, p50, waitP99, waitP50, longestWait, jobsDone},
		sides: []side{{name: "tungsort", threads: processThreads, resident: true, twinned: true, prepare: prepare}},
	}
}

func (l lab) onFullPool(ctx context.Context, opts unsafesort.KeyOptions, keys *table) (sample, error) {
	var large errgroup.Group
	var over atomic.Bool
	full := make(chan struct{})
	markFull := sync.OnceFunc(func() { close(full) })
	for range 2 {
		large.Go(func() (err error) {
			for err == nil && !over.Load() {
				err = fillPool(ctx, opts, keys, &over, markFull)
			}
			return err
		})
	}
	<-full
	got, err := l.timeSmallSorts(ctx, opts, keys)
	over.Store(true)
	return got, errors.Join(err, large.Wait())
}

// fillPool adds the keys to a sorter that is never read. It calls markFull once it has added as much
// as the pool holds, or at its end if it never does.
func fillPool(ctx context.Context, opts unsafesort.KeyOptions, keys *table, over *atomic.Bool, markFull func()) error {
	defer markFull()
	s, err := unsafesort.NewKeySorter(ctx, opts)
	if err != nil {
		return err
	}
	for i := 0; i < keys.len() && err == nil && !over.Load(); i++ {
		if keys.starts[i] >= budget {
			markFull()
		}
		err = s.Add(0, keys.line(i), nil)
	}
	return errors.Join(err, s.Close())
}

func (l lab) timeSmallSorts(ctx context.Context, opts unsafesort.KeyOptions, keys *table) (sample, error) {
	count := min(keys.len(), mib/len(keys.line(0)))
	var latencies, waits []float64
	for begun := time.Now(); len(waits) == 0 || time.Since(begun).Seconds() < l.Scale*fullPoolTime.Seconds(); {
		time.Sleep(pauseBetweenJobs)
		start := time.Now()
		wait, err := smallSort(ctx, opts, keys, count)
		if err != nil {
			return nil, err
		}
		latencies, waits = append(latencies, time.Since(start).Seconds()), append(waits, wait.Seconds())
	}
	slices.Sort(latencies)
	slices.Sort(waits)
	n := len(waits)
	return sample{
		p50: latencies[n/2], p99: latencies[n*99/100],
		waitP50: waits[n/2], waitP99: waits[n*99/100], longestWait: waits[n-1], jobsDone: float64(n),
	}, nil
}

// smallSort sorts the first count keys, checks them, and returns how long it waited for memory.
func smallSort(ctx context.Context, opts unsafesort.KeyOptions, keys *table, count int) (time.Duration, error) {
	s, err := unsafesort.NewKeySorter(ctx, opts)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	for i := range count {
		if err := s.Add(0, keys.line(i), nil); err != nil {
			return 0, err
		}
	}
	got, err := bagOf(keysOf(s.All(ctx)), inByteOrder())
	if err == nil && got.count != uint64(count) {
		err = errWrongRecords
	}
	return s.Stats().WaitTime, err
}
