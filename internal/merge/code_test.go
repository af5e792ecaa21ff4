package merge

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

// Keys with spare capacity are compared a word at a time, whatever that capacity holds.
func TestSpareCapacityChangesNoOrderOrCode(t *testing.T) {
	random := testkit.Rand(9)
	for range 20_000 {
		shared := random.IntN(20)
		if random.IntN(500) == 0 {
			shared += maxColumns*columnSize - 10
		}
		var keys [2][]byte
		for i := range keys {
			keys[i] = make([]byte, shared, shared+24)
			for range 24 {
				keys[i] = append(keys[i], byte(random.IntN(2)*255))
			}
			keys[i] = keys[i][:shared+random.IntN(10)]
		}
		order, c := orderBytes(keys[0], keys[1], random.IntN(shared+1))
		if _, want := orderBytes(slices.Clip(keys[0]), slices.Clip(keys[1]), 0); order != bytes.Compare(keys[0], keys[1]) || c != want {
			t.Fatalf("%x and %x after %d zeros: %d and %x, want the code %x", keys[0][shared:], keys[1][shared:], shared, order, c, want)
		}
	}
}
