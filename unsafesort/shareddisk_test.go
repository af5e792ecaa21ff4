package unsafesort_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

// newDisk fails the test if the disk ends with space in use, or has ever passed its limit.
func newDisk(t *testing.T, opts spilldisk.Options) *spilldisk.Disk {
	disk, err := spilldisk.New(opts)
	testkit.Must(t, err)
	t.Cleanup(func() {
		if stats := disk.Stats(); stats.Used != 0 || stats.Limit > 0 && stats.Peak > stats.Limit {
			t.Errorf("the disk ends as %+v", stats)
		}
	})
	return disk
}

func TestScenariosOnACrampedEncryptedDisk(t *testing.T) {
	dirs := testkit.CrampedDirectories(t, 900<<10)
	for i := range uint64(testkit.Size(10, 2)) {
		t.Run(strconv.FormatUint(i, 10), func(t *testing.T) {
			random := testkit.Rand(2000 + i)
			c := smallScenario(random)
			c.bytes = max(c.bytes, 3*mib)
			c.opts.Disk = newDisk(t, spilldisk.Options{Dirs: dirs, Encrypt: true})
			c.run(t, random)
		})
	}
}

func TestSortersShareACrampedEncryptedDisk(t *testing.T) {
	t.Parallel()
	dirs := []string{testkit.SmallDirectory(t, 900<<10), t.TempDir()}
	disk, records := newDisk(t, spilldisk.Options{Dirs: dirs, Encrypt: true}), ordinary(3*mib, 2)
	var group errgroup.Group
	var events [3]recorder
	for i, k := range mainKinds {
		s := k.fill(t, unsafesort.Options{Partitions: 2, Memory: mib, Codec: partfile.None, Disk: disk, Observer: &events[i]}, nil)
		group.Go(func() error { return errors.Join(addAll(s, records), check(s.All(t.Context()), k.model(records))) })
	}
	testkit.Must(t, group.Wait())
	spilled, refused := map[string]int64{}, map[string]bool{}
	for i := range events {
		for _, e := range events[i].of(unsafesort.EventSpill) {
			spilled[e.Path] += e.Bytes
			refused[e.Path] = refused[e.Path] || errors.Is(e.Err, syscall.ENOSPC)
		}
	}
	if spilled[dirs[0]] > 2*mib || spilled[dirs[1]] < 3*mib || !refused[dirs[0]] || refused[dirs[1]] {
		t.Errorf("the bytes that went to each directory are %v, and the refusals %v", spilled, refused)
	}
}

func TestEveryDirectoryIsFull(t *testing.T) {
	t.Parallel()
	disk := newDisk(t, spilldisk.Options{Dirs: []string{testkit.SmallDirectory(t, mib), testkit.SmallDirectory(t, mib)}, Encrypt: true})
	s := sorting.fill(t, unsafesort.Options{Memory: mib, Disk: disk}, nil)
	wantError(t, "Add", addAll(s, ordinary(4*mib, 1)), syscall.ENOSPC)
	if stats := disk.Stats(); stats.Used != 0 || stats.Peak < mib {
		t.Errorf("before Close, the disk is %+v", stats)
	}
}

func TestOnlyTheSorterThatPassesTheLimitFails(t *testing.T) {
	t.Parallel()
	inParallel(t, steadyKinds, func(ctx context.Context, t *testing.T, k kind) {
		disk := newDisk(t, spilldisk.Options{Dirs: []string{t.TempDir()}, Limit: 4 * mib, Encrypt: k.keyed})
		opts, records := unsafesort.Options{Memory: mib, Codec: partfile.None, Disk: disk}, ordinary(3*mib, 1)
		first := k.fillUnder(ctx, t, opts, records[:len(records)*3/4])
		second := k.fillUnder(ctx, t, opts, nil)
		wantError(t, "Add", addAll(second, ordinary(5*mib, 1)), spilldisk.ErrMaxDisk)
		if held := first.Stats().DiskUsed; held == 0 || held != disk.Stats().Used || second.Stats().DiskUsed != 0 || second.Stats().PeakDisk == 0 {
			t.Errorf("the disk is %+v, with sorters %+v and %+v", disk.Stats(), first.Stats(), second.Stats())
		}
		testkit.Must(t, addAll(first, records[len(records)*3/4:]))
		testkit.Must(t, check(first.All(ctx), k.model(records)))
	})
}

func TestSpaceGoesBackToTheDiskBehindAReader(t *testing.T) {
	t.Parallel()
	if testkit.Portable {
		t.Skip("the fallback punches no holes")
	}
	disk := newDisk(t, spilldisk.Options{Dirs: []string{testkit.SmallDirectory(t, 8*mib)}, Encrypt: true})
	s := sorting.fill(t, unsafesort.Options{Memory: 2 * mib, Disk: disk, ReadOnce: true}, ordinary(6*mib, 1))
	var last int64
	for _, err := range s.All(t.Context()) {
		testkit.Must(t, err)
		last = disk.Stats().Used
	}
	if peak := disk.Stats().Peak; last > peak/3 || peak != s.Stats().PeakDisk {
		t.Errorf("the last record came with %d of %d bytes still held: %+v", last, peak, s.Stats())
	}
}

// Without encryption, a commit copies damaged blocks unread.
func TestACommitFindsDamageToAnEncryptedRun(t *testing.T) {
	t.Parallel()
	var spillFile atomic.Pointer[sys.File]
	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op == sys.OpWrite {
			spillFile.CompareAndSwap(nil, call.File)
		}
		return nil
	})
	disk := newDisk(t, spilldisk.Options{Dirs: []string{t.TempDir()}, Encrypt: true})
	s := partitioning.fillUnder(ctx, t, unsafesort.Options{Memory: mib, Codec: partfile.None, Disk: disk}, ordinary(2*mib, 1))
	_, err := spillFile.Load().WriteAt(noise[:32], 100<<10)
	testkit.Must(t, err)
	_, err = s.Commit(ctx, newPrefix(t))
	wantError(t, "Commit", err, partfile.ErrCorrupt)
	wantError(t, "All", lastError(s.All(ctx)), partfile.ErrCorrupt)
}

// The sorter lives on with its records, so no Close gives back what its spill had written.
func TestASpillForThePoolThatFailsLeavesNothingWithoutHoles(t *testing.T) {
	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op == sys.OpPunch {
			return errors.ErrUnsupported
		}
		return nil
	})
	for _, encrypt := range []bool{false, true} {
		dir, records := testkit.SmallDirectory(t, mib), ordinary(2*mib, 1)
		disk := newDisk(t, spilldisk.Options{Dirs: []string{dir}, Encrypt: encrypt})
		opts := unsafesort.Options{Pool: shared(t, 4*mib).Pool, Disk: disk}
		idle := sorting.fillUnder(ctx, t, opts, records)
		opts.Codec = partfile.Zstd // for its large minimum
		_, err := sorting.open(ctx, opts)
		wantError(t, "New", err, unsafesort.ErrBudget)
		if stats := disk.Stats(); stats.Used != 0 || stats.Peak < mib {
			t.Errorf("with Encrypt %t, the disk is %+v", encrypt, stats)
		}
		if err := os.WriteFile(filepath.Join(dir, "other"), noise[:mib], 0o600); err != nil {
			t.Errorf("with Encrypt %t: %v", encrypt, err)
		}
		testkit.Must(t, check(idle.All(ctx), sorting.model(records)))
	}
}
