package prefetch

import (
	"bytes"
	"math"
	"testing"
)

// The assembly agrees with its twin, which does nothing: no address faults, and no byte changes.
func TestHintsHaveNoEffect(t *testing.T) {
	want := bytes.Repeat([]byte{1, 2, 3}, 200)
	got := bytes.Clone(want)
	Ahead(nil)
	All(nil)
	Pairs(nil, 0)
	Pair(nil, 0)
	for i := range got {
		Ahead(got[i:])
		All(got[i:])
		Pairs([]*byte{&got[i], nil}, i)
		Pair(&got[i], i)
		Pair(&got[i], math.MaxInt)
	}
	if !bytes.Equal(got, want) {
		t.Error("a hint changed memory")
	}
}
