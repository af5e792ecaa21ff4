package tungsort

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/typed"
)

// Compact merges inputs, oldest first, into one file, as [Write] would commit what [Merge] yields. With Replace,
// that may take the place of one of them. The inputs are left open, and are not removed.
//
// A nil combine keeps every pair. Otherwise each key gets one, whose value combines that key's values from the
// oldest to the newest. combine is called on the caller's goroutine.
//
// The file has the serializers of the last input. Values that were written alike are copied as they are, and the
// others are decoded and written anew. If a file has a field that V lacks, the error is [ErrOtherEncoding] unless
// DropFields is set, so that an old program cannot erase what a new one wrote.
//
// Files are read within the budget of opts, and sorters within their own. If the files are too many for that,
// some are first merged into a temporary file beside the new one.
func Compact[K, V any](ctx context.Context, prefix string, inputs []Sorted[K, V], combine func(older, newer V) V, opts WriteOptions) error {
	if len(inputs) == 0 {
		return errors.New("there are no inputs to take the serializers from: use Write for an empty file")
	}
	m, err := newMerging(inputs)
	if err != nil {
		return err
	}
	last := m.sources[len(inputs)-1]
	c := &compaction[K, V]{sources: m.sources, compare: last.compare(), combine: combine, encoder: last.values.LosslessCoder()}
	for _, input := range m.sources {
		if input.file != nil && len(input.file.dropped) > 0 && !opts.DropFields {
			return fmt.Errorf("%s: %w: compacting it would lose %s, which only the option DropFields allows",
				input.file.output.Name(), ErrOtherEncoding, strings.Join(input.file.dropped, ", "))
		}
		c.copies = append(c.copies, (input.file == nil || !input.file.changed) && typed.SameValues(input.values, last.values))
	}
	m.together = func(_, _ *source[K, V]) bool { return true }
	m.alike = func(i, j int) bool { return c.copies[i] && c.copies[j] || decodeAlike(m.sources[i], m.sources[j]) }
	return write(ctx, prefix, last.keys, last.values, opts, func(w *runset.Writer) error {
		c.writer = w
		m.budget = shareRemainder[K, V](opts, w.Memory(), m.fileStretches(), prefix)
		if combine == nil {
			return m.run(ctx, c.keep)
		}
		if err := m.run(ctx, c.gather); err != nil {
			return err
		}
		return c.endKey()
	})
}

// shareRemainder divides what the writer has left of a budget among that many sets.
func shareRemainder[K, V any](opts WriteOptions, taken int64, sets int, prefix string) func(*runset.Config, []*source[K, V]) {
	return func(config *runset.Config, _ []*source[K, V]) {
		config.Pool = opts.Pool
		config.TempDir = filepath.Dir(prefix)
		if opts.Memory != 0 || opts.Pool == nil {
			config.Memory = max(1, (cmp.Or(opts.Memory, runset.DefaultBudget)-taken)/int64(sets))
		}
	}
}

// A compaction writes merged pairs, and decodes only the values that it must.
type compaction[K, V any] struct {
	sources []*source[K, V]
	copies  []bool // for each source, whether its values are written as the new file's are
	compare run.Compare
	combine func(older, newer V) V
	encoder *typed.Coder[V]
	writer  *runset.Writer

	// These hold the pairs so far of the latest key.
	count    int
	key      []byte
	input    int    // of the first pair
	value    []byte // of the first pair
	combined V      // if there are several
}

// keep writes a pair of an input.
func (c *compaction[K, V]) keep(input int, key, value []byte) error {
	if c.copies[input] {
		return c.writer.Add(key, value)
	}
	decoded, err := c.sources[input].valueDecoder.Decode(value)
	if err != nil {
		return err
	}
	return c.write(key, decoded)
}

func (c *compaction[K, V]) write(key []byte, value V) error {
	serialized, err := c.encoder.Encode(value)
	if err != nil {
		return err
	}
	return c.writer.Add(key, serialized)
}

// gather combines a pair with the earlier ones of its key.
func (c *compaction[K, V]) gather(input int, key, value []byte) error {
	if c.count > 0 {
		order, err := compareKeys(c.compare, c.key, key)
		if err != nil {
			return err
		}
		if order == 0 {
			return c.combineWith(input, value)
		}
	}
	err := c.endKey()
	c.count = 1
	c.key = append(c.key[:0], key...)
	c.input = input
	c.value = append(c.value[:0], value...)
	return err
}

func (c *compaction[K, V]) combineWith(input int, value []byte) (err error) {
	if c.count == 1 {
		c.combined, err = c.sources[c.input].valueDecoder.Decode(c.value)
		if err != nil {
			return err
		}
	}
	newer, err := c.sources[input].valueDecoder.Decode(value)
	if err != nil {
		return err
	}
	defer errs.Recover(&err)
	c.combined = c.combine(c.combined, newer)
	c.count++
	return nil
}

// endKey writes the pair of the latest key, if there is one.
func (c *compaction[K, V]) endKey() error {
	switch c.count {
	case 0:
		return nil
	case 1:
		return c.keep(c.input, c.key, c.value)
	}
	return c.write(c.key, c.combined)
}
