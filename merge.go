package tungsort

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/typed"
)

// Merge yields the pairs of all inputs in order, and stops after an error. Among equal keys, those of an
// earlier input come first. The inputs are left open, and files may hold older forms of V.
//
// A sorter is read within its own budget. Files that follow each other and have the same Pool, or none, are read
// together within the sum of theirs, and in at most 256 MiB unless one has more. If they are too many for that,
// some are first merged into a temporary file, which goes where a sorter's would by default.
//
// The inputs must have the same serializer of keys, or two that were built alike. Otherwise the error is
// [ErrOtherOrder], before anything is read. Functions given to [OrderedBy] or [Convert] can only be told
// apart by their results, so with two such serializers both are asked about every key, and that error comes
// at the first on which they disagree. Sharing one serializer saves that work.
func Merge[K, V any](ctx context.Context, inputs ...Sorted[K, V]) iter.Seq2[Pair[K, V], error] {
	inputs = slices.Clone(inputs)
	return endingInError(func(emit func(Pair[K, V]) bool) error {
		m, err := newMerging(inputs)
		if err != nil || len(inputs) == 0 {
			return err
		}
		m.together = func(a, b *source[K, V]) bool { return a.file.opts.Pool == b.file.opts.Pool }
		m.alike = func(i, j int) bool { return decodeAlike(m.sources[i], m.sources[j]) }
		m.budget = sumBudgets[K, V]
		return unlessStopped(m.run(ctx, func(input int, key, value []byte) error {
			pair, err := m.sources[input].decode(key, value)
			if err == nil && !emit(pair) {
				return errStopped
			}
			return err
		}))
	})
}

// decodeAlike reports whether one file's decoders can read another's pairs, given that their keys agree.
func decodeAlike[K, V any](a, b *source[K, V]) bool {
	return a.values == b.values && (!a.file.changed && !b.file.changed || bytes.Equal(a.file.output.Meta(), b.file.output.Meta()))
}

// sumBudgets gives files that are read together the budget that Merge documents.
func sumBudgets[K, V any](config *runset.Config, files []*source[K, V]) {
	var sum, most int64 = 0, runset.DefaultBudget
	for _, f := range files {
		memory := cmp.Or(f.file.opts.Memory, runset.DefaultBudget)
		sum += min(memory, runset.DefaultBudget)
		most = max(most, memory)
	}
	if most == runset.DefaultBudget {
		most = min(most, sum)
	}
	config.Memory = most
	config.Pool = files[0].file.opts.Pool
}

// A merging reads several inputs as one sequence of serialized pairs. Each stretch of files becomes the runs of
// one set, whose planner fits any number of them into a budget.
type merging[K, V any] struct {
	sources []*source[K, V]
	order   *typed.Agreement[K]

	// together reports whether two files that follow each other can be in one set.
	together func(a, b *source[K, V]) bool
	// alike reports whether the pairs of one file may pass for those of another, so that they need no tags.
	alike func(i, j int) bool
	// budget gives a set its memory, and its place for spills.
	budget func(config *runset.Config, files []*source[K, V])
}

// A stretch is the inputs from to to-1: one sorter, or some files.
type stretch struct {
	from, to int
	tagged   bool // its values end in the index of their input
}

// newMerging checks that inputs can be merged.
func newMerging[K, V any](inputs []Sorted[K, V]) (_ *merging[K, V], err error) {
	m := &merging[K, V]{sources: make([]*source[K, V], len(inputs))}
	keys, sets := make([]typed.Serializer[K], len(inputs)), make([]*runset.Set, len(inputs))
	for i, input := range inputs {
		m.sources[i], err = sourceOf(input)
		if err != nil {
			return nil, err
		}
		keys[i] = m.sources[i].keys
		sets[i] = m.sources[i].set
	}
	if err := checkUsedOnce(sets...); err != nil {
		return nil, err
	}
	m.order, err = typed.Agree(keys...)
	return m, err
}

func (m *merging[K, V]) stretches() (stretches []stretch) {
	for i, input := range m.sources {
		if i == 0 || input.file == nil || m.sources[i-1].file == nil || !m.together(m.sources[i-1], input) {
			stretches = append(stretches, stretch{from: i, to: i + 1})
			continue
		}
		last := &stretches[len(stretches)-1]
		last.to++
		last.tagged = last.tagged || !m.order.Proven() || !m.alike(last.from, i)
	}
	return stretches
}

// fileStretches counts the sets that the files take.
func (m *merging[K, V]) fileStretches() int {
	return len(slices.DeleteFunc(m.stretches(), func(s stretch) bool { return m.sources[s.from].file == nil }))
}

// run calls use for each pair, with the index of its input or of one that is alike, until that fails. The bytes
// are valid until use returns. There must be an input.
func (m *merging[K, V]) run(ctx context.Context, use func(input int, key, value []byte) error) error {
	defer runtime.KeepAlive(m.sources)
	stretches := m.stretches()
	readings := make([]*runset.Records, len(stretches))
	for i, s := range stretches {
		set := m.sources[s.from].set
		if m.sources[s.from].file != nil {
			owner, err := m.borrow(ctx, s)
			if err != nil {
				return err
			}
			defer owner.Close()
			set = owner.Set
		}
		readings[i] = set.Read(ctx)
		defer readings[i].Close()
	}
	unproven := !m.order.Proven() && len(stretches) < len(m.sources) // a set asks only its first file's serializer
	if unproven {
		use = m.checkingOrder(use)
	}
	for record, err := range m.records(ctx, stretches, readings) {
		if unproven && errors.Is(err, errs.ErrMismatch) { // a file is not in the order of its set
			return fmt.Errorf("%w: the functions given to OrderedBy disagree on two keys", ErrOtherOrder)
		}
		if err != nil {
			return err
		}
		input := stretches[record.Partition].from
		if stretches[record.Partition].tagged {
			record.Value, input = run.CutTag(record.Value)
		}
		if err := use(input, record.Key, record.Value); err != nil {
			return err
		}
	}
	return nil
}

func (m *merging[K, V]) borrow(ctx context.Context, s stretch) (*runset.Owner, error) {
	var runs []run.Run
	for i := s.from; i < s.to; i++ {
		var r run.Run = new(*m.sources[i].file.blocks) // a copy, since one file may be two inputs
		if s.tagged {
			r = run.Tagged(r, i)
		}
		runs = append(runs, r)
	}
	config := pairsConfig(m.sources[s.from].compare())
	config.Secondary = true
	m.budget(&config, m.sources[s.from:s.to])
	return runset.Borrow(ctx, config, runs...)
}

// records merges the readings of stretches. A record's Partition is the index of its stretch.
func (m *merging[K, V]) records(ctx context.Context, stretches []stretch, readings []*runset.Records) iter.Seq2[store.Record, error] {
	if err := merge.StartTogether(readings...); err != nil {
		return failed[store.Record](err)
	}
	if len(readings) == 1 {
		return func(yield func(store.Record, error) bool) { runset.Each(readings[0], yield) }
	}
	chunks := make([]serde.Chunks, len(readings))
	for i, reading := range readings {
		chunks[i] = reading
	}
	compare := m.order.Comparer()
	if compare == nil {
		return merge.Piped(ctx, chunks, nil, nil)
	}
	return merge.Piped(ctx, chunks, func(i int, x []byte, j int, y []byte) (int, error) {
		return compare(stretches[i].from, x, stretches[j].from, y)
	}, nil)
}

// checkingOrder has the serializer of each pair's input confirm what the first one has made of its key.
func (m *merging[K, V]) checkingOrder(use func(input int, key, value []byte) error) func(input int, key, value []byte) error {
	var previous []byte
	previousInput := -1
	return func(input int, key, value []byte) error {
		if previousInput < 0 {
			previous, previousInput = slices.Clone(key), input
		}
		if err := m.order.Check(previousInput, previous, input, key); err != nil {
			return err
		}
		previous, previousInput = append(previous[:0], key...), input
		return use(input, key, value)
	}
}

// checkUsedOnce refuses a sorter with ReadOnce that is more than one of the inputs.
func checkUsedOnce(sets ...*runset.Set) error {
	for i, set := range sets {
		if set.Config.ReadOnce && slices.Contains(sets[:i], set) {
			return fmt.Errorf("%w, so it cannot be two inputs", ErrReadOnce)
		}
	}
	return nil
}
