package unsafesort_test

import (
	"context"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestRealFileSystems(t *testing.T) {
	t.Parallel()
	records := ordinary(3*mib, 2)
	inParallel(t, steadyKinds, func(ctx context.Context, t *testing.T, k kind) {
		small, readOnly, other := testkit.SmallDirectory(t, mib), testkit.ReadOnlyDirectory(t), testkit.SmallDirectory(t, 8*mib)
		opts := unsafesort.Options{Partitions: 2, Memory: mib, Codec: partfile.None, TempDir: other}
		s := k.fillUnder(ctx, t, opts, records)
		for dir, want := range map[string]error{small: unix.ENOSPC, readOnly: unix.EROFS} {
			opts.TempDir = dir
			wantError(t, "spill", addAll(k.fillUnder(ctx, t, opts, nil), records), want)
			_, err := s.Commit(ctx, filepath.Join(dir, "out"))
			wantError(t, "Commit", err, want)
			if left := testkit.Names(t, dir); len(left) > 0 {
				t.Errorf("left %v", left)
			}
		}
		prefix := newPrefix(t) // on another file system than the runs
		_, err := s.Commit(ctx, prefix)
		testkit.Must(t, err)
		testkit.Must(t, checkOutput(prefix, k.model(records)))
	})
}

func TestPassesGiveDiskBack(t *testing.T) {
	t.Parallel()
	if testkit.Portable {
		t.Skip("the fallback punches no holes")
	}
	records := make([]record, 60)
	for i := range records { // so large that a merge takes few runs
		records[i] = record{Key: noise[i:][:10], Value: noise[:200<<10]}
	}
	const limit = 20 * mib
	s := sorting.fill(t, unsafesort.Options{Memory: mib, MaxDisk: limit, TempDir: testkit.SmallDirectory(t, 21*mib)}, records)
	testkit.Must(t, check(s.All(t.Context()), sorting.model(records)))
	if stats := s.Stats(); stats.SpilledBytes <= limit {
		t.Errorf("the passes were too few to tell: %+v", stats)
	}
}
