// Command soak runs sorters and writers of every kind on one small pool, on Linux, and verifies each
// result. Half of them spill to one encrypted disk, of which a directory keeps filling up. It fails
// unless RSS, descriptors, mappings and goroutines stay flat.
//
//	go run -C bench ./soak -time 15m
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/spilldisk"
)

// A soak is rounds of concurrent tasks. Between two rounds nothing runs, and the gauges are read.
type soak struct {
	time     time.Duration
	rounds   int
	parallel int
	memory   int64
	seed     uint64

	pool          *pagealloc.Pool
	dir           string
	disk          *spilldisk.Disk
	tasks, spills atomic.Int64
}

func main() {
	log.SetFlags(0)
	s := soak{rounds: 30}
	flag.DurationVar(&s.time, "time", time.Minute, "how long to run")
	flag.IntVar(&s.parallel, "parallel", 4, "tasks at once")
	flag.Int64Var(&s.memory, "memory", 32<<20, "the pool's limit, in bytes")
	flag.Uint64Var(&s.seed, "seed", 1, "picks the tasks")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := s.run(ctx, os.Stdout)
	stop()
	if err != nil {
		log.Fatal("soak: ", err)
	}
}

func (s *soak) run(ctx context.Context, out io.Writer) (err error) {
	if s.parallel < 1 {
		return errors.New("-parallel must be at least 1")
	}
	if s.pool, err = pagealloc.NewPool(s.memory); err != nil {
		return err
	}
	defer s.pool.Close()
	if s.dir, err = os.MkdirTemp("", "tungsort-soak-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.dir)
	removeDisk, err := s.makeDisk(out)
	if err != nil {
		return err
	}
	defer removeDisk()

	var readings []reading
	start := time.Now()
	for round := range s.rounds {
		if err := errors.Join(s.round(ctx, start.Add(s.time*time.Duration(round+1)/time.Duration(s.rounds))), s.checkIdle()); err != nil {
			return err
		}
		r, err := readGauges()
		if err != nil {
			return err
		}
		readings = append(readings, r)
		fmt.Fprintf(out, "%7s  %d tasks, %d spills; %s\n", time.Since(start).Round(time.Second), s.tasks.Load(), s.spills.Load(), r)
	}
	if err := errors.Join(checkFlat(readings), s.pool.Close()); err != nil {
		return err
	}
	if left := sys.Mappings(); left > 0 {
		return fmt.Errorf("%d mappings outlive the pool", left)
	}
	fmt.Fprintln(out, "every result was right, and every gauge stayed flat")
	return nil
}

// round gives each goroutine at least one task.
func (s *soak) round(ctx context.Context, end time.Time) error {
	group, ctx := errgroup.WithContext(ctx)
	for range s.parallel {
		group.Go(func() error {
			for more := true; more; more = time.Now().Before(end) {
				number := s.tasks.Add(1)
				t := task{soak: s, number: int(number), Rand: rand.New(rand.NewPCG(s.seed, uint64(number)))}
				if err := t.run(ctx); err != nil {
					return fmt.Errorf("task %d of seed %d: %w", number, s.seed, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (s *soak) checkIdle() error {
	if stats := s.pool.Stats(); stats.Used > 0 || stats.Accounts > 0 || stats.Peak > stats.Limit {
		return fmt.Errorf("the idle pool has %+v", stats)
	}
	if stats := s.disk.Stats(); stats.Used > 0 {
		return fmt.Errorf("the idle disk has %+v", stats)
	}
	files, err := os.ReadDir(s.dir)
	if len(files) > 0 {
		return fmt.Errorf("files are left: %v", files)
	}
	return err
}
