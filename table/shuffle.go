package table

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tungsort/tungsort/internal/murmur"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
)

type shuffleVerb struct {
	*run
	prefix  string
	reading readPlan
}

func planShuffle(r *run) (verb, error) {
	v := &shuffleVerb{run: r, prefix: partfile.PrefixOf(r.output.Name)}
	if dir, base := filepath.Split(v.prefix); base == "" || base == "." || base == ".." || v.prefix == "-" {
		return nil, diag.Jobf("the output %q must be a prefix for file names, such as %s", r.output.Name, filepath.Join(dir, "parts"))
	}
	keys, err := parseKeys(r.Keys)
	if err != nil {
		return nil, err
	}
	if v.reading, err = r.planWhole(keys, textRules{Options: rows.Options{OnlyOrders: true}}); err != nil {
		return nil, err
	}
	return v, firstBroken(rule{!isText(v.reading.format), "shuffle takes rows of text, and not " + v.reading.format.Name()})
}

func (v *shuffleVerb) do() error {
	if err := v.checkPrefix(); err != nil {
		return err
	}
	sorter, err := v.newPartitionSorter()
	if err != nil {
		return err
	}
	s, err := v.open(v.reading)
	if err != nil {
		return err
	}
	meta, err := encodeMeta(v.mark(s), s.text)
	if err != nil {
		return err
	}
	err = v.load(s, byPartition(sorter), mapByPartition(v.Partitions, len(v.Keys), len(rows.LF)))
	if err != nil {
		return err
	}
	v.begin(Phase{Name: "committing", Done: func() int64 { return sorter.Stats().BytesOut }})
	v.result.Index, err = sorter.CommitWith(v.ctx, v.prefix, partfile.CommitOptions{Meta: meta, Replace: v.Force})
	v.result.Stats = sorter.Stats()
	return v.adviseForce(err)
}

// mapByPartition makes a record of each row, less that many of its last bytes.
func mapByPartition(partitions, keys, cut int) mapper {
	return func(t *task) error {
		for ; t.Row < t.rows; t.Row++ {
			row := t.row()
			t.emit(t.partition(partitions, keys), nil, row[:len(row)-cut])
		}
		return nil
	}
}

// partition hashes the row's key as Spark SQL does.
func (t *task) partition(partitions, keys int) int {
	hash := int32(murmur.Seed)
	if keys == 0 {
		hash = murmur.Hash(t.source.body(t.row()), hash)
	}
	for i := range keys {
		hash = t.Value(i).Hash(hash)
	}
	return murmur.Partition(hash, partitions)
}

// checkPrefix finds now what would otherwise fail only after all input is read.
func (v *shuffleVerb) checkPrefix() error {
	// A commit deletes a data file that a crash has left, even if that is an input.
	if data, err := os.Stat(v.prefix + ".data"); err == nil && !v.Force && v.isInput(data) {
		return fmt.Errorf("the output would replace the input %s.data: choose another prefix, or pass --force", v.prefix)
	}
	if err := partfile.CheckCommit(v.ctx, v.prefix, partfile.CommitOptions{Replace: v.Force}); err != nil {
		return v.adviseForce(err)
	}
	dir, _ := filepath.Split(v.prefix)
	return v.checkLock(cmp.Or(dir, "."))
}

// adviseForce rewords an error that Force would avoid, and returns any other as it is.
func (v *shuffleVerb) adviseForce(err error) error {
	file, ok := errors.AsType[*fs.PathError](err)
	switch {
	case ok && errors.Is(err, partfile.ErrInTheWay):
		return diag.Reword(err, "%s is in the way, and is not part of an output: choose another prefix, or pass --force to replace it", file.Path)
	case ok && errors.Is(err, fs.ErrExist):
		return diag.Reword(err, "the output %s exists (%s): pass --force to replace it", v.prefix, file.Path)
	}
	return err
}

// lockPatience is how long a job waits for the output's directory before it has read anything. Later it
// has work to lose, so it waits until it is interrupted.
const lockPatience = 10 * time.Second

// checkLock keeps "flock DIR tungsort shuffle -o DIR/x" from waiting for its own parent for ever.
func (v *shuffleVerb) checkLock(dir string) error {
	lock, err := sys.LockDirWithin(v.ctx, dir, lockPatience)
	if errors.Is(err, sys.ErrLocked) {
		return fmt.Errorf("gave up %w. A commit needs that lock, so if this runs under flock, lock a file instead of the directory", err)
	}
	if err != nil {
		return err
	}
	return lock.Close()
}
