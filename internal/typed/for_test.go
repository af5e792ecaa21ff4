package typed

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unique"
	"unsafe"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

func wantMessage(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %.500v, want an error with %q", err, part)
		}
	}
}

func appendError[T any](v T) error {
	_, errKey := For[T]().Key().Append(nil, v)
	_, errValue := For[T]().Value().Append(nil, v)
	if (errKey == nil) != (errValue == nil) {
		return errors.New("only one of key and value fails")
	}
	return errValue
}

type holder[F any] struct {
	Fine  int
	Inner []*struct{ field F }
}

func TestForNamesTheFieldThatItCannotKeep(t *testing.T) {
	for what, err := range map[string]error{
		" has the type chan int":              For[holder[chan int]]().Err(),
		" has the type func()":                For[holder[func()]]().Err(),
		" has the type error":                 For[holder[error]]().Err(),
		" has the type unsafe.Pointer":        For[holder[unsafe.Pointer]]().Err(),
		" has the type time.Location":         For[holder[*time.Location]]().Err(),
		" has the type unique.Handle[string]": For[holder[unique.Handle[string]]]().Err(),
		"[] has the type interface {}":        For[holder[map[string]any]]().Err(),
		"[key][] is a pointer":                For[holder[map[[1]*int]bool]]().Err(),
		`.A is tagged tungsort:"dsc"`: For[holder[struct {
			A int `tungsort:"dsc"`
		}]]().Err(),
	} {
		wantMessage(t, err, ".Inner[].field"+what)
	}
	testkit.Must(t, For[struct {
		_    func()
		done chan int `tungsort:"-"`
	}]().Err())
}

func orderError[T any]() error {
	if err := For[T]().Err(); err != nil {
		return err
	}
	_, err := For[T]().Order()
	return err
}

func TestForNamesTheFieldThatHasNoOrder(t *testing.T) {
	for _, err := range []error{orderError[holder[map[int]int]](), orderError[holder[complex64]](), orderError[holder[*big.Rat]]()} {
		wantMessage(t, err, ".Inner[].field has the type")
		if !errors.Is(err, ErrUnordered) {
			t.Errorf("%v is not ErrUnordered", err)
		}
	}
}

type (
	link struct {
		payload []byte
		next    *link
	}
	nest  []nest
	graph map[string]graph
	self  *self
)

func chain(n int) (first, last *link) {
	last = new(link)
	first = last
	for range n - 1 {
		first = &link{next: first}
	}
	return first, last
}

func TestForRefusesCycles(t *testing.T) {
	for _, n := range []int{1, 2, 3, 1000} {
		ring, last := chain(n)
		last.next = ring
		lead, end := chain(5)
		end.next = ring
		wantMessage(t, appendError(*lead), "typed.link.next.next", "has a cycle")
	}
	n, g := nest{nil, nil}, graph{"a": nil}
	n[1], g["b"] = n, g
	var s self
	s = &s
	wantMessage(t, appendError(n), "typed.nest[1]", "has a cycle")
	wantMessage(t, appendError(g), "typed.graph[b]", "has a cycle")
	wantMessage(t, appendError(s), "has a cycle")

	heavy := &link{payload: make([]byte, 1<<20)}
	heavy.next = heavy
	if written, err := For[*link]().Value().Append(nil, heavy); err == nil || len(written) > 4<<20 {
		t.Errorf("a cycle of 1 MiB was followed for %d bytes: %v", len(written), err)
	}

	shared, prefix := &link{}, nest{nil, nil}
	prefix[1] = prefix[:1]
	testkit.Must(t, errors.Join(appendError([]*link{shared, {next: shared}, shared}), appendError(prefix)))
}

func TestForLimitsDepthAlikeInBothDirections(t *testing.T) {
	deepest, _ := chain(maxDepth)
	wantMessage(t, appendError(&link{next: deepest}), "typed.link.next", "...: ", "more than 10000 deep")
	for _, e := range []Encoding[*link]{For[*link]().Key(), For[*link]().Value()} {
		written, err := e.Append(nil, deepest)
		testkit.Must(t, err)
		_, err = e.Decode(written)
		testkit.Must(t, err)
		oneLink := written[:(len(written)-1)/maxDepth]
		_, err = e.Decode(append(bytes.Clone(oneLink), written...))
		wantMessage(t, err, "more than 10000 deep")
	}
}

func TestForStopsAtTheLimitOfARecord(t *testing.T) {
	_, errShared := (&trail{depth: 1, start: 10}).follow(reference{length: 1}, 11+maxRecord)
	for _, err := range []error{errShared, appendError(make([]struct{}, maxRecord+1))} {
		if !errors.Is(err, errs.ErrRecordTooLarge) {
			t.Errorf("got %v", err)
		}
	}
}

func TestForRefusesMapKeysThatWouldMerge(t *testing.T) {
	noon := time.Unix(43200, 0)
	wantMessage(t, appendError(map[float64]int{math.NaN(): 1, math.NaN(): 2}), "written alike")
	wantMessage(t, appendError(map[time.Time]int{noon.UTC(): 1, noon.In(time.FixedZone("GMT", 0)): 2}), "written alike")
}

func TestForFindsOmittedFieldsInACombiner(t *testing.T) {
	type tally struct {
		n     int
		cache int `tungsort:"-"`
	}
	loss := For[map[string][]*tally]().Value().Loss
	testkit.Must(t, loss(map[string][]*tally{"a": {nil, {n: 1}}}))
	wantMessage(t, loss(map[string][]*tally{"a": {nil, {cache: 1}}}), "[a][1].cache is not zero")
}

// everything has each opcode of a program.
type everything struct {
	Flat   flatRecord
	Raw    []byte
	Addr   netip.Addr `tungsort:"desc"`
	ID     [2]byte
	Pair   [2]*int16 `tungsort:"desc"`
	Hollow []struct{}
	Counts map[string][]float32
	Zeros  map[float64]struct{}
	Tree   tree
}

func allocatesNothing[T any](t *testing.T, v T) {
	for _, e := range []Encoding[T]{For[T]().Key(), For[T]().Value(), Descending(For[T]()).Key()} {
		allocatesNothingIn(t, e, v)
	}
}

func allocatesNothingIn[T any](t *testing.T, e Encoding[T], v T) {
	buffer := make([]byte, 0, 1<<16)
	if n := testing.AllocsPerRun(100, func() { _, _ = e.Append(buffer, v) }); n > 0 {
		t.Errorf("a %T takes %v allocations", v, n)
	}
}

func TestForEncodesWithoutAllocating(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector empties pools, and moves what unsafe pointers lead to")
	}
	allocatesNothing(t, aClick)
	allocatesNothing(t, someStandardKeys)
	allocatesNothing(t, everything{
		Flat: flatRecord{At: time.Now()}, Addr: netip.MustParseAddr("fe80::1%a"), Pair: [2]*int16{new(int16)}, Hollow: make([]struct{}, 2),
		Counts: map[string][]float32{"a": {1}, "b": nil}, Tree: tree{next: &tree{}, children: make([]tree, 2)},
	})
}

func refusesCheaply[T any](t *testing.T, e Encoding[T], src []byte) {
	t.Helper()
	var err error
	allocated := testkit.Allocated(func() { _, err = e.Decode(src) })
	if !errors.Is(err, sortkey.ErrMalformed) || allocated > 64<<10+100*len(src) {
		t.Errorf("%d bytes of a %s allocate %d, and give %.200v", len(src), reflect.TypeFor[T](), allocated, err)
	}
}

func TestDamagedLengthsAllocateLittle(t *testing.T) {
	for _, length := range []uint64{1 << 20, 1 << 31, 1 << 40, math.MaxUint64} {
		src := append(binary.AppendUvarint(nil, length), 1, 2, 3)
		refusesCheaply(t, For[string]().Value(), src)
		refusesCheaply(t, For[[]byte]().Value(), src)
		refusesCheaply(t, For[[]int64]().Value(), src)
		refusesCheaply(t, For[[]struct{}]().Value(), src)
		refusesCheaply(t, For[map[int]int]().Value(), src)
		refusesCheaply(t, For[map[struct{}]struct{}]().Key(), src)
	}
	refusesCheaply(t, For[*[1 << 24]byte]().Value(), []byte{markOne, 0})
	refusesCheaply(t, For[[][1 << 24]byte]().Key(), []byte{markOne, 0})
	// Each of these lengths is believable alone.
	refusesCheaply(t, For[nest]().Value(), bytes.Repeat(binary.AppendUvarint(nil, 5000), 10_000))
}

// decodesExactly checks that src is refused as malformed, or else is the one spelling of its value.
func decodesExactly[T any](t *testing.T, src []byte) {
	for _, e := range []Encoding[T]{For[T]().Value(), For[T]().Key(), Descending(For[T]()).Key()} {
		v, err := e.Decode(src)
		if err != nil {
			if !errors.Is(err, sortkey.ErrMalformed) && !strings.Contains(err.Error(), "overflows this platform") {
				t.Errorf("%x: %v", src, err)
			}
			continue
		}
		if written, err := e.Append(nil, v); err != nil || !bytes.Equal(written, src) {
			t.Errorf("%x decodes to %#v, which is written as %x, %v", src, v, written, err)
		}
	}
}

func addSeeds[T any](f *testing.F) {
	r := testkit.Rand(3)
	for range 5 {
		v := randomValue(r, reflect.TypeFor[T](), 0).Interface().(T)
		for _, e := range []Encoding[T]{For[T]().Value(), For[T]().Key()} {
			if written, err := e.Append(nil, v); err == nil { // random keys of a map may be alike
				f.Add(written)
			}
		}
	}
}

func FuzzForDecode(f *testing.F) {
	addSeeds[everything](f)
	addSeeds[flatRecord](f)
	addSeeds[graph](f)
	f.Add([]byte("\x03\x00\x00\x00\x00\x80\x00\x00\x00")) // a map with the keys 0 and -0
	f.Add([]byte("\x03\x01b\x00\x01a\x00"))               // keys out of order
	f.Add([]byte("\x81\x00"))                             // a length that is longer than it need be
	f.Fuzz(func(t *testing.T, src []byte) {
		decodesExactly[everything](t, src)
		decodesExactly[flatRecord](t, src)
		decodesExactly[graph](t, src)
		decodesExactly[nest](t, src)
		decodesExactly[map[float32]struct{}](t, src)
		decodesExactly[[]netip.Addr](t, src)
	})
}
