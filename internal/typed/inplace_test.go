package typed

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func checkInPlace[N int | uint | int64 | uint64 | float64](t *testing.T, s Serializer[N], values ...N) {
	t.Helper()
	e, combine := s.Value(), func(older, newer N) N { return max(older, newer) - newer/2 }
	inPlace := e.InPlaceCombiner(combine)
	for _, a := range values {
		for _, b := range values {
			older, _ := e.Append(nil, a)
			newer, _ := e.Append(nil, b)
			want, err := e.Combiner(combine)(nil, nil, older, newer)
			testkit.Must(t, err)
			if !inPlace(older, newer) || !bytes.Equal(older, want) {
				t.Errorf("%T: %v and %v make %x, want %x", a, a, b, older, want)
			}
		}
	}
}

func TestWordsCombineInPlaceAsTheyDoDecoded(t *testing.T) {
	checkInPlace(t, Int64(), -1<<63, -3, 0, 8, 1<<63-1)
	checkInPlace(t, Uint64(), 0, 8, 1<<64-1)
	checkInPlace(t, Float64(), -1e300, -0.5, 0, 8)
	if strconv.IntSize == 64 {
		checkInPlace(t, Int(), -3, 0, 8)
		checkInPlace(t, Uint(), 0, 8)
	}
}
