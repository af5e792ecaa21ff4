package builder

import (
	"bytes"
	"context"
	"math"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

type record = store.Record

// newSorter returns a sorter of keyed records. It has one partition and one worker unless config has more.
func newSorter(ctx context.Context, t *testing.T, config runset.Config) *Sorter {
	t.Helper()
	config.Keyed, config.TempDir = true, t.TempDir()
	config.Partitions, config.Workers = max(config.Partitions, 1), max(config.Workers, 1)
	ctx, checkLeaks := testkit.LeaksUnder(ctx, t)
	s, err := New(ctx, config)
	testkit.Must(t, err)
	t.Cleanup(func() {
		testkit.Must(t, s.Close())
		checkLeaks()
	})
	return s
}

func add(a *Adder, records ...record) error {
	for _, r := range records {
		if err := a.AddKeyed(r.Partition, r.Key, r.Value); err != nil {
			return err
		}
	}
	return nil
}

// flush leaves every record in a run.
func flush(t *testing.T, s *Sorter) {
	t.Helper()
	testkit.Must(t, s.Own.flush())
	testkit.Must(t, s.Set.Build(func() error { return s.builder.Flush(t.Context(), math.MaxInt64, runset.ForBudget) }))
}

func readAll(t *testing.T, s *Sorter) (records []record) {
	t.Helper()
	runset.Each(s.Set.Read(t.Context()), func(r record, err error) bool {
		testkit.Must(t, err)
		records = append(records, record{Partition: r.Partition, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
		return true
	})
	return records
}

func stableSort(records []record, order merge.Order) []record {
	return slices.SortedStableFunc(slices.Values(records), func(a, b record) int {
		if a.Partition != b.Partition || !order.ByKey {
			return a.Partition - b.Partition
		}
		return order.Compare.Keys(a.Key, b.Key)
	})
}

func wantRecords(t testkit.TB, got, want []record) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if g, w := got[i], want[i]; g.Partition != w.Partition || !bytes.Equal(g.Key, w.Key) || !bytes.Equal(g.Value, w.Value) {
			t.Fatalf("record %d is %d %q %.40q, want %d %q %.40q", i, g.Partition, g.Key, g.Value, w.Partition, w.Key, w.Value)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d records, want %d", len(got), len(want))
	}
}
