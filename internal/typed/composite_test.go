package typed

import (
	"bytes"
	"database/sql"
	"errors"
	"math"
	"net"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

// between has a field on each side of the one under test.
type between[F any] struct {
	Before string
	Field  F
	After  float64
}

func compositeAround[F any](s Serializer[F]) Serializer[between[F]] {
	return Composite([]Field[between[F]]{
		FieldOf(String(), func(b *between[F]) *string { return &b.Before }),
		FieldOf(s, func(b *between[F]) *F { return &b.Field }),
		FieldOf(Float64(), func(b *between[F]) *float64 { return &b.After }),
	})
}

// wantKept compares by the value of For, which tells apart all that a value keeps.
func wantKept[T any](t *testing.T, s Serializer[T], v T) {
	t.Helper()
	written, err := s.Value().Append(nil, v)
	testkit.Must(t, err)
	decoded, err := s.Value().Decode(written)
	testkit.Must(t, err)
	want, errWant := For[T]().Value().Append(nil, v)
	got, errGot := For[T]().Value().Append(nil, decoded)
	if errWant != nil || errGot != nil || !bytes.Equal(got, want) {
		t.Errorf("%#v came back as %#v: %v, %v", v, decoded, errWant, errGot)
	}
	if _, err := s.Value().Decode(append(written, 0x7f)); !errors.Is(err, sortkey.ErrMalformed) {
		t.Errorf("%#v and a further byte give %v", v, err)
	}
	if !testkit.Race {
		allocatesNothingIn(t, s.Value(), v)
	}
}

func wantKeptInComposites[F any](t *testing.T, s Serializer[F], v F) {
	t.Helper()
	direct := between[F]{"a", v, 1}
	wantKept(t, compositeAround(s), direct)
	wantKept(t, compositeAround(Descending(s)), between[F]{"a", v, math.Copysign(0, -1)})
	wantKept(t, compositeAround(OrderedBy(s, func(_, _ F) int { return 0 })), direct)
	wantKept(t, compositeAround(Optional(s, sortkey.AbsentLast)), between[*F]{Field: &v})
	wantKept(t, compositeAround(Convert(s, func(a [1]F) F { return a[0] }, func(f F) [1]F { return [1]F{f} })), between[[1]F]{Field: [1]F{v}})
	wantKept(t, compositeAround(compositeAround(s)), between[between[F]]{Field: direct})
	wantKept(t, Descending(compositeAround(s)), direct)
}

func TestACompositeValueKeepsWhatItsFieldsValuesKeep(t *testing.T) {
	zoned := time.Unix(1, 2).In(time.FixedZone("", -12600))
	wantKeptInComposites(t, Time(), zoned)
	wantKeptInComposites(t, Float64(), math.Copysign(0, -1))
	wantKeptInComposites(t, Float64(), math.Float64frombits(0xfff8000000000002))
	wantKeptInComposites(t, Float32(), math.Float32frombits(0x7fc00002))
	wantKeptInComposites(t, For[[]*time.Time](), []*time.Time{nil, &zoned})
	wantKeptInComposites(t, For[[1]complex64](), [1]complex64{complex(1, float32(math.Copysign(0, -1)))})
	wantKeptInComposites(t, For[[]byte](), []byte{})
	wantKeptInComposites(t, For[[]int](), []int{})
	wantKeptInComposites(t, For[map[int]bool](), map[int]bool{})
	wantKeptInComposites(t, For[sql.NullInt64](), sql.NullInt64{Int64: 7})
	wantKeptInComposites(t, For[sql.NullTime](), sql.NullTime{Time: zoned})
	wantKeptInComposites(t, For[net.IP](), net.ParseIP("10.0.0.1"))
}

func TestTheLastOfOverlappingFieldsWins(t *testing.T) {
	type event struct {
		At   time.Time
		Name string
	}
	onlyAt := Composite([]Field[event]{FieldOf(Time(), func(e *event) *time.Time { return &e.At })})
	wantKept(t, Composite([]Field[event]{
		FieldOf(onlyAt, func(e *event) *event { return e }),
		FieldOf(String(), func(e *event) *string { return &e.Name }),
	}), event{time.Unix(1, 2).In(time.FixedZone("", 60)), "a"})
}

func TestACompositeValueGrowsOnlyByWhatItsKeyDrops(t *testing.T) {
	s := compositeAround(For[[]time.Time]())
	v := between[[]time.Time]{"a", []time.Time{time.Unix(1, 2).UTC()}, -1}
	key, errKey := s.Key().Append(nil, v)
	value, errValue := s.Value().Append(nil, v)
	testkit.Must(t, errors.Join(errKey, errValue))
	if !bytes.Equal(key, value) {
		t.Errorf("the key is %x, and the value %x", key, value)
	}
}
