package shuffle

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"testing"

	"github.com/tungsort/tungsort"
)

// generated is a dataset whose partitions each make count pairs as they are read.
func generated[V any](values tungsort.Serializer[V], partitions, count int, pairAt func(i int) (string, V)) *Dataset[string, V] {
	in := &Dataset[string, V]{Keys: tungsort.String, Values: values}
	for p := range partitions {
		in.Partitions = append(in.Partitions, func(context.Context) iter.Seq2[tungsort.Pair[string, V], error] {
			return func(yield func(tungsort.Pair[string, V], error) bool) {
				for i := range count {
					key, value := pairAt(p*count + i)
					if !yield(tungsort.Pair[string, V]{Key: key, Value: value}, nil) {
						return
					}
				}
			}
		})
	}
	return in
}

type tally struct {
	Shown  int
	hidden int
}

// total counts 600 pairs in the part of a tally that at points to. A tally's first pair is in Shown.
func total(t *testing.T, opts Options, mapSide bool, tallies tungsort.Serializer[tally], at func(*tally) *int) (sum int, err error) {
	m, _ := newManager(t, opts)
	add := func(c tally, n int) tally {
		*at(&c) += n
		return c
	}
	in := generated(tungsort.Int, 1, 600, func(i int) (string, int) { return strconv.Itoa(i % 20), 1 })
	out, err := CombineByKey(t.Context(), m, in, NewHashPartitioner(tungsort.String, 1), Aggregator[int, tally]{
		CreateCombiner: func(n int) tally { return tally{Shown: n} },
		MergeValue:     add,
		MergeCombiners: func(older, newer tally) tally { return add(older, newer.Shown+newer.hidden) },
		Combiners:      tallies,
	}, mapSide)
	if err != nil {
		return 0, err
	}
	pairs, err := collect(out.All(t.Context()))
	for _, pair := range pairs {
		sum += pair.Value.Shown + pair.Value.hidden
	}
	return sum, err
}

func TestLosingPartOfACombinerIsAnError(t *testing.T) {
	shown, hidden := func(c *tally) *int { return &c.Shown }, func(c *tally) *int { return &c.hidden }
	for name, tallies := range map[string]tungsort.Serializer[tally]{
		"JSON": tungsort.JSON[tally](), "Composite": tungsort.Composite(tungsort.FieldOf(tungsort.Int, shown)),
	} {
		for _, test := range []struct {
			opts           Options
			mapSide, loses bool
		}{
			{Options{}, false, false},
			{Options{}, true, true}, // only the output is serialized
			{Options{Writer: Hash}, true, true},
			{Options{SpillAfter: 100}, false, true},
			{Options{SpillAfter: 100}, true, true},
			{Options{SpillAfter: 10}, false, false}, // only the merge fills the field, and a reader gets its Go value
			{Options{SpillAfter: 10}, true, true},   // the same merge, whose result is serialized
			{Options{Writer: Tungsten}, true, true},
		} {
			t.Run(fmt.Sprint(name, test.opts.Writer, test.opts.SpillAfter, test.mapSide), func(t *testing.T) {
				if sum, err := total(t, test.opts, test.mapSide, tallies, shown); sum != 600 || err != nil {
					t.Errorf("with a field that stays zero: %d, %v", sum, err)
				}
				if sum, err := total(t, test.opts, test.mapSide, tallies, hidden); test.loses {
					checkRefused(t, err, "tally.hidden")
				} else if sum != 600 || err != nil {
					t.Errorf("where nothing is lost: %d, %v", sum, err)
				}
			})
		}
	}
}

func TestValuesThatAreNotCombinedAreSerializedOnce(t *testing.T) {
	marking := tungsort.Convert(tungsort.String, func(s string) string { return s + "." }, identity[string])
	for _, spillAfter := range []int{0, 7} {
		m, _ := newManager(t, Options{Writer: Base, SpillAfter: spillAfter})
		out, err := SortByKey(t.Context(), m, generated(marking, 1, 50, func(i int) (string, string) { return strconv.Itoa(i), "v" }), 1)
		must(t, err)
		pairs, err := collect(out.All(t.Context()))
		if err != nil || len(pairs) != 50 || pairs[0].Value != "v." {
			t.Errorf("spilling after %d: %v, %v", spillAfter, pairs, err)
		}
	}
}
