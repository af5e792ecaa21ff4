package job

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/tungsort/tungsort/cmd/tungsort/internal/column"
	"github.com/tungsort/tungsort/cmd/tungsort/internal/rows"
	"github.com/tungsort/tungsort/unsafesort"
)

// Split writes a file for each key or, if its Sorter has Partitions, for each of those. It sorts the rows
// first, so that one file is open at a time.
type Split struct {
	Input
	Pattern string // the files' name, with {} for the key or the partition
	Force   bool
	Sorter  unsafesort.Options
}

// A splitter sorts rows by the file that they go to, and writes them there.
type splitter interface {
	loader(t *table) loader
	write(ctx context.Context, t *table, files *fileSet) error
	Stats() unsafesort.Stats
	Close() error
}

// Run does the job.
func (j *Split) Run(ctx context.Context, env Env) (stats unsafesort.Stats, err error) {
	pattern, err := j.checkPattern()
	if err != nil {
		return stats, err
	}
	if err := j.check(j.Keys); err != nil {
		return stats, err
	}
	opts, err := shareDisk(j.Sorter)
	if err != nil {
		return stats, err
	}
	sorter, err := j.newSplitter(ctx, opts)
	if err != nil {
		return stats, err
	}
	defer sorter.Close()
	files, err := newFileSet(ctx, pattern, opts)
	if err != nil {
		return stats, err
	}
	defer files.close()
	r, err := j.begin(ctx, env, purpose{output: j.Pattern, noTitles: true})
	if err != nil {
		return stats, err
	}
	defer r.close()
	t, err := r.open(r.Input, j.Keys)
	if err != nil {
		return stats, err
	}
	if err := t.feed(sorter.loader(t), j.Sorter.Workers); err != nil {
		return stats, err
	}
	if err := r.settle(); err != nil {
		return stats, err
	}

	env.beginWriting(files.out, t.size)
	files.top = t.mark()
	if t.Header != nil {
		files.top = slices.Concat(files.top, t.Header.Row)
	}
	if err := sorter.write(ctx, t, files); err != nil {
		return stats, err
	}
	env.Progress.Begin("committing", 0, func() int64 { return 0 })
	stats = sorter.Stats()
	err = files.commit(ctx, j.Force)
	stats.BytesOut = files.out.BytesWritten()
	return stats, err
}

func (j *Split) checkPattern() (namePattern, error) {
	pattern := parsePattern(j.Pattern)
	switch {
	case len(j.Keys) == 0 && j.Sorter.Partitions == 0:
		return nil, Usagef("split needs -k COL, -p N or both")
	case pattern.holes() == 0:
		return nil, Usagef("split needs -o with {} where the files' names differ, as in -o 'out/{}.csv'")
	case pattern.holes() > 1 && (pattern.holes() != len(j.Keys) || j.Sorter.Partitions > 0):
		return nil, Usagef("-o takes one {} or, without -p, one for each -k")
	case !pattern.endsInFile():
		return nil, Usagef("-o %s names directories: add a name for the file in each", j.Pattern)
	}
	return pattern, nil
}

func (j *Split) newSplitter(ctx context.Context, opts unsafesort.Options) (splitter, error) {
	if opts.Partitions > 0 {
		sorter, err := unsafesort.New(ctx, opts)
		return splitByPartition{sorter, Shuffle{Input: j.Input, Sorter: opts}}, err
	}
	sorter, err := unsafesort.NewKeySorter(ctx, unsafesort.KeyOptions{Options: opts})
	return splitByKey{sorter}, err
}

type splitByKey struct{ *unsafesort.KeySorter }

func (s splitByKey) loader(t *table) loader {
	return newOrdering(t.columns, false, KeepAll, column.Column{}).loader(s.KeySorter, t.Format)
}

// write names each file by its first row, since keys that are equal may be spelled differently.
func (s splitByKey) write(ctx context.Context, t *table, files *fileSet) error {
	var key []byte // never empty for a row
	// This scanner's doubts were raised when the rows were read, so they need no place.
	scanner := t.selection.NewScanner(func() rows.Place { return rows.Place{} })
	parts := make([]string, len(t.columns))
	for record, err := range s.All(ctx) {
		if err != nil {
			return err
		}
		if !bytes.Equal(record.Key, key) {
			key = append(key[:0], record.Key...)
			if err := scanner.Scan(rows.Body(record.Value)); err != nil {
				return err
			}
			for i := range parts {
				parts[i] = namePart(&scanner.Values[i], t.Format, maxKeyInName/len(parts))
			}
			if err := files.next(parts...); err != nil {
				return err
			}
		}
		files.out.Put(record.Value)
		if err := files.out.Err(); err != nil {
			return err
		}
	}
	return nil
}

// namePart returns what a key's column puts into a file's name, in at most size bytes.
func namePart(v *column.Value, format rows.Format, size int) string {
	text := v.Spelling
	switch {
	case len(text) == 0 && v.Absent():
		return "_absent"
	case format == rows.JSONL && text[0] == '"':
		text = []byte(gjson.ParseBytes(text).Str)
	}
	if len(text) == 0 {
		return "_empty"
	}
	return escapeName(text, size)
}

// splitByPartition puts rows where a shuffle does.
type splitByPartition struct {
	*unsafesort.Sorter
	shuffle Shuffle
}

func (s splitByPartition) loader(t *table) loader { return s.shuffle.loader(s.Sorter, t.Format) }

// write makes a file for an empty partition too.
func (s splitByPartition) write(ctx context.Context, t *table, files *fileSet) error {
	lineBreak := t.LineEnd[len(t.LineEnd)-1] // A shuffle's record lacks it.
	begun := 0
	beginUpTo := func(partition int) error {
		for ; begun <= partition; begun++ {
			if err := files.next(strconv.Itoa(begun)); err != nil {
				return err
			}
		}
		return files.out.Err()
	}
	for record, err := range s.All(ctx) {
		if err != nil {
			return err
		}
		if err := beginUpTo(record.Partition); err != nil {
			return err
		}
		files.out.Put(record.Value)
		files.out.PutByte(lineBreak)
	}
	return beginUpTo(s.shuffle.Sorter.Partitions - 1)
}
