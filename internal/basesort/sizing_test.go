package basesort

import (
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/internal/typed"
)

// spillsInTime gives a new sorter values of half its pool each, which it must not pile up.
func spillsInTime[V any](values typed.Serializer[V], wrap func(string) V) func(*testing.T) {
	return func(t *testing.T) {
		const limit = 8 << 20
		s, done := open(t, limit, Options[V]{Values: values, Config: runset.Config{TempDir: t.TempDir()}})
		defer done()
		for i := range 8 {
			testkit.Must(t, s.Add(0, nil, wrap(strings.Repeat("x", limit/2))))
			if s.builder.buffer.count > 2 {
				t.Fatalf("after %d values, %d are in memory", i+1, s.builder.buffer.count)
			}
		}
	}
}

func TestFirstValuesAreMeasured(t *testing.T) {
	t.Run("strings", spillsInTime(typed.String(), func(s string) string { return s }))
	t.Run("lists", spillsInTime(typed.Slice(typed.String()), func(s string) []string { return []string{s} }))
}
