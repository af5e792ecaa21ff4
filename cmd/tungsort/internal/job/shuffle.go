package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tungsort/tungsort/cmd/tungsort/internal/rows"
	"github.com/tungsort/tungsort/cmd/tungsort/internal/stream"
	"github.com/tungsort/tungsort/internal/murmur"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// Shuffle partitions rows by the hash of their key into one output.
type Shuffle struct {
	Input
	Prefix string
	Force  bool
	Sorter unsafesort.Options
}

// Shuffled is the result of a Shuffle.
type Shuffled struct {
	Prefix   string
	RowBytes int64
	Index    partfile.Index
	Stats    unsafesort.Stats
}

// Run does the job.
func (j *Shuffle) Run(ctx context.Context, env Env) (*Shuffled, error) {
	prefix := partfile.PrefixOf(j.Prefix)
	if err := j.check(j.Keys); err != nil {
		return nil, err
	}
	if err := j.checkPrefix(ctx, env, prefix); err != nil {
		return nil, err
	}
	ctx = sys.WithLockNotice(ctx, func(dir string) { env.Notice("waiting for another program to release its lock on " + dir) })
	if err := checkLock(ctx, prefix); err != nil {
		return nil, err
	}
	sorter, err := unsafesort.New(ctx, j.Sorter)
	if err != nil {
		return nil, err
	}
	defer sorter.Close()
	r, err := j.begin(ctx, env, purpose{})
	if err != nil {
		return nil, err
	}
	defer r.close()
	t, err := r.open(r.Input, j.Keys)
	if err != nil {
		return nil, err
	}
	meta, err := encodeMeta(t)
	if err != nil {
		return nil, err
	}
	if err := t.feed(j.loader(sorter, t.Format), j.Sorter.Workers); err != nil {
		return nil, err
	}
	if err := r.settle(); err != nil {
		return nil, err
	}

	env.Progress.Begin("committing", 0, func() int64 { return sorter.Stats().BytesOut })
	index, err := sorter.CommitWith(ctx, prefix, partfile.CommitOptions{Meta: meta, Replace: j.Force})
	if err != nil {
		return nil, adviseForce(prefix, err)
	}
	return &Shuffled{Prefix: prefix, RowBytes: t.size, Index: index, Stats: sorter.Stats()}, nil
}

// checkPrefix finds now what would otherwise fail only after all input is read.
func (j *Shuffle) checkPrefix(ctx context.Context, env Env, prefix string) error {
	dir, base := filepath.Split(prefix)
	if base == "" || base == "." || base == ".." || prefix == stream.Standard {
		return Usagef("the output %q must be a prefix for file names, such as %s", j.Prefix, filepath.Join(dir, "parts"))
	}
	if _, err := os.Stat(cmp.Or(dir, ".")); err != nil {
		return err
	}
	// A commit deletes a data file that a crash has left, even if that is an input.
	if data, err := os.Stat(prefix + store.DataSuffix); err == nil && !j.Force {
		if inputs := (stream.Inputs{Stdin: env.Stdin}); inputs.Include(j.files(), data) {
			return fmt.Errorf("the output would replace the input %s.data: choose another prefix, or pass --force", prefix)
		}
	}
	return adviseForce(prefix, store.Target{Prefix: prefix, Replace: j.Force}.Check(ctx))
}

// adviseForce rewords an error that --force would avoid, and returns any other as it is.
func adviseForce(prefix string, err error) error {
	file, ok := errors.AsType[*fs.PathError](err)
	switch {
	case ok && errors.Is(err, store.ErrInTheWay):
		return fmt.Errorf("%s is in the way, and is not part of an output: choose another prefix, or pass --force to replace it", file.Path)
	case ok && errors.Is(err, fs.ErrExist):
		return fmt.Errorf("the output %s exists (%s): pass --force to replace it", prefix, file.Path)
	}
	return err
}

// lockPatience is how long a job waits for the output's directory before it has read anything. Later it
// has work to lose, so it waits until it is interrupted.
const lockPatience = 10 * time.Second

// checkLock keeps "flock DIR tungsort shuffle -o DIR/x" from waiting for its own parent for ever.
func checkLock(ctx context.Context, prefix string) error {
	dir, _ := filepath.Split(prefix)
	lock, err := sys.LockDirWithin(ctx, cmp.Or(dir, "."), lockPatience)
	if errors.Is(err, sys.ErrLocked) {
		return fmt.Errorf("gave up %w. A commit needs that lock, so if this runs under flock, lock a file instead of the directory", err)
	}
	if err != nil {
		return err
	}
	return lock.Close()
}

func (j *Shuffle) loader(sorter *unsafesort.Sorter, format rows.Format) loader {
	partitions, wholeRow := j.Sorter.Partitions, len(j.Keys) == 0
	parse := func(b *batch, body []byte) error {
		if !wholeRow || format == rows.JSONL {
			if err := b.scanner.Scan(body); err != nil {
				return err
			}
		}
		hash := int32(murmur.Seed)
		if wholeRow {
			hash = murmur.Hash(body, hash)
		}
		for i := range b.scanner.Values {
			hash = b.scanner.Values[i].Hash(hash)
		}
		b.marks = append(b.marks, murmur.Partition(hash, partitions))
		return nil
	}
	return loader{parse, func(b *batch) error { return addToPartitions(sorter, b) }}
}

func addToPartitions(sorter *unsafesort.Sorter, b *batch) error {
	partitions := b.marks
	for offset, row := range b.Rows() {
		if err := sorter.Add(partitions[0], row[:len(row)-1]); err != nil {
			return b.blame(offset, err)
		}
		partitions = partitions[1:]
	}
	return nil
}
