package decimal

import (
	"bytes"
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/apd/v3"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

var fixedForm = regexp.MustCompile(`^-?(\d*)\.?(\d*)$`)

func checkFixed(t *testing.T, text string) {
	t.Helper()
	parts := fixedForm.FindStringSubmatch(text)
	fits := parts != nil && len(parts[1]+parts[2]) > 0 && len(parts[1]+parts[2]) <= smallDigits
	for _, spare := range []string{"", "1.2345678"} {
		f, ok := ParseFixed([]byte(text + spare)[:len(text):len(text+spare)], '.')
		if ok != fits {
			t.Fatalf("%q before %q: ok is %v", text, spare, ok)
		}
		if !ok {
			continue
		}
		n := parse(t, text)
		want, err := AppendSum(nil, &n)
		testkit.Must(t, err)
		if got := f.Widen().AppendSum(nil); !bytes.Equal(got, want) {
			t.Fatalf("%q: the sum is %x, want %x", text, got, want)
		}
		for _, dir := range []sortkey.Direction{sortkey.Ascending, sortkey.Descending} {
			if got, want := f.AppendKey([]byte{7}, dir), n.AppendKey([]byte{7}, dir == sortkey.Descending); !bytes.Equal(got, want) {
				t.Fatalf("%q: the key is %x, want %x", text, got, want)
			}
		}
		checkText(t, f)
		for _, cell := range []string{text, " " + text, text + " ", strings.Replace(text, ".", ",", 1)} {
			if got := f.IsSpelledAs([]byte(cell)); got != (cell == string(f.AppendText(nil))) {
				t.Fatalf("%v is spelled as %q: %v", f, cell, got)
			}
		}
	}
}

func checkText(t *testing.T, f Fixed) {
	t.Helper()
	if got, want := string(f.AppendText(nil)), apd.New(f.Units, -int32(f.Scale)).Text('f'); got != want {
		t.Fatalf("%v is written as %s, want %s", f, got, want)
	}
}

func TestFixedAgreesWithNumber(t *testing.T) {
	rnd := testkit.Rand(1)
	for range 20_000 {
		text := []byte(strings.Repeat("-", rnd.IntN(2)))
		for range rnd.IntN(21) {
			text = append(text, "0000991234567890"[rnd.IntN(16)])
		}
		for range rnd.IntN(3) {
			if len(text) > 0 {
				text[rnd.IntN(len(text))] = "......,e-/:\xae"[rnd.IntN(12)]
			}
		}
		checkFixed(t, string(text))
	}
	for scale := range uint8(smallDigits + 1) {
		checkText(t, Fixed{math.MinInt64, scale})
		checkText(t, Fixed{math.MaxInt64, scale})
	}
}

func TestCompareAndAddInPlace(t *testing.T) {
	rnd := testkit.Rand(2)
	draw := func() Fixed { return Fixed{int64(rnd.Uint64()) >> rnd.IntN(64), uint8(rnd.IntN(19) >> rnd.IntN(4))} }
	drawWide := func() Wide {
		if rnd.IntN(2) == 0 {
			return draw().Widen()
		}
		return Wide{rnd.Uint64(), int64(rnd.Uint64()) >> (rnd.IntN(64) >> rnd.IntN(7)), uint8(rnd.IntN(wideDigits+1) >> rnd.IntN(7))}
	}
	unitsAt := func(w Wide, scale uint8) *big.Int {
		factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale-w.scale)), nil)
		return factor.Mul(factor, w.units())
	}
	var sum, term [SmallSize]byte
	for range 20_000 {
		f, g := draw(), draw()
		if got, want := f.Compare(g), unitsAt(f.Widen(), smallDigits).Cmp(unitsAt(g.Widen(), smallDigits)); got != want {
			t.Fatalf("%v against %v is %d, want %d", f, g, got, want)
		}
		x, y := drawWide(), drawWide()
		x.Put(&sum)
		y.Put(&term)
		scale := max(x.scale, y.scale)
		a, b := unitsAt(x, scale), unitsAt(y, scale)
		want := new(big.Int).Add(a, b)
		fits := max(a.BitLen(), b.BitLen(), want.BitLen()) < 128
		if ok, got := AddInPlace(&sum, &term), wideIn(&sum); ok != fits || ok && (got.units().Cmp(want) != 0 || got.scale != scale) || !ok && got != x {
			t.Fatalf("%v and %v make %v, %t; want %v", x, y, got, ok, want)
		}
	}
}

func TestMeansOfMachineIntegers(t *testing.T) {
	rnd := testkit.Rand(3)
	for range 20_000 {
		f := Fixed{int64(rnd.Uint64()) >> rnd.IntN(64), uint8(rnd.IntN(19))}
		count := []int64{1 + rnd.Int64N(math.MaxInt64)>>rnd.IntN(63), 1 << rnd.IntN(12), 1 + rnd.Int64N(20)}[rnd.IntN(3)]
		sum := Sum(f.Widen().AppendSum(nil))
		got, err := sum.AppendMean(nil, count)
		testkit.Must(t, err)
		want, err := sum.appendAnyMean(nil, count)
		testkit.Must(t, err)
		if !bytes.Equal(got, want) {
			t.Fatalf("%v over %d is %s, want %s", f, count, got, want)
		}
	}
}

func FuzzFixedAgreesWithNumber(f *testing.F) {
	for _, seed := range []string{"0", "-0.00", ".", "-.5", "12345.67", "999999999999999999", "0.00000000000000001", "1e5", "100000000"} {
		f.Add(seed)
	}
	f.Fuzz(checkFixed)
}
