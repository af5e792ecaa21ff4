package tungsort

import (
	"encoding/hex"
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/sortkey"
)

// A shuffle's outputs hold these bytes, so no release may change them.
func TestSerializedBytesNeverChange(t *testing.T) {
	type row struct {
		name string
		flag bool
	}
	rows := Composite(FieldOf(String, func(r *row) *string { return &r.name }), FieldOf(Bool, func(r *row) *bool { return &r.flag }))

	wantBytes(t, Bool, true, "01", "01")
	wantBytes(t, Int, -2, "7ffffffffffffffe", "7ffffffffffffffe")
	wantBytes(t, Int32, -2, "7ffffffe", "7ffffffe")
	wantBytes(t, Int64, -2, "7ffffffffffffffe", "7ffffffffffffffe")
	wantBytes(t, Uint, 2, "0000000000000002", "0000000000000002")
	wantBytes(t, Uint32, 2, "00000002", "00000002")
	wantBytes(t, Uint64, 2, "0000000000000002", "0000000000000002")
	wantBytes(t, Float32, -1.5, "403fffff", "bfc00000")
	wantBytes(t, Float64, math.Copysign(0, -1), "8000000000000000", "8000000000000000")
	wantBytes(t, Time, time.Unix(1, 2).In(time.FixedZone("", 3600)), "800000000000000100000002", "80000000000000010000000200000e10")
	wantBytes(t, String, "a\x00", "6100", "6100")
	wantBytes(t, Bytes, []byte{0, 1}, "0001", "0001")
	wantBytes(t, Descending(String), "a", "9efffe", "61")
	wantBytes(t, Optional(Int32, sortkey.AbsentLast), new(int32(5)), "0180000005", "0180000005")
	wantBytes(t, Optional(Int32, sortkey.AbsentLast), nil, "02", "02")
	wantBytes(t, JSON[[]int](), []int{1}, "5b315d", "5b315d")
	wantBytes(t, Binary[netip.Addr](), netip.MustParseAddr("1.2.3.4"), "01020304", "01020304")
	wantBytes(t, rows, row{"a", true}, "61000101", "61000101")
	floats := Composite(FieldOf(Float32, func(f *float32) *float32 { return f }))
	wantBytes(t, floats, 0, "80000000", "80000000")
	wantBytes(t, floats, float32(math.Copysign(0, -1)), "80000000", "80000000000000000480000000")
}

func wantBytes[T any](t *testing.T, s Serializer[T], v T, asKey, asValue string) {
	t.Helper()
	key, err := typed.Unwrap(s).Key().Append(nil, v)
	testkit.Must(t, err)
	value, err := typed.Unwrap(s).Value().Append(nil, v)
	testkit.Must(t, err)
	if hex.EncodeToString(key) != asKey || hex.EncodeToString(value) != asValue {
		t.Errorf("%T %v is %x as a key and %x as a value, want %s and %s", v, v, key, value, asKey, asValue)
	}
}
