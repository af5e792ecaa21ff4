package decimal

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var numerals = rapid.OneOf(
	rapid.StringMatching(`[+-]?[019]{1,3}(\.[019]{0,3})?`),
	rapid.StringMatching(`[+-]?[0-9]{0,20}\.[0-9]{1,20}([eE][+-]?[0-9]{1,2})?`),
	rapid.StringMatching(`-?[89][0-9]{17}`),
)

func parse(t testkit.TB, text string) Number {
	n, err := Parse([]byte(text), '.')
	testkit.Must(t, err)
	return n
}

func key(t testkit.TB, text string, dir sortkey.Direction) []byte {
	n := parse(t, text)
	return n.AppendKey(nil, dir)
}

func exact(t testkit.TB, text string) *big.Rat {
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		t.Fatalf("%q is not a number", text)
	}
	return r
}

func total(t testkit.TB, texts ...string) (string, error) {
	var sum Sum
	for _, text := range texts {
		n := parse(t, text)
		next, err := n.AppendSum(nil)
		if err == nil && sum != nil {
			next, err = Add(nil, sum, next)
		}
		if sum = next; err != nil {
			return "", err
		}
	}
	text, err := sum.AppendText(nil)
	return string(text), err
}

func TestAKeyGivesBackItsSizeAndItsNumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := numerals.Draw(t, "text")
		for _, dir := range []sortkey.Direction{sortkey.Ascending, sortkey.Descending} {
			if field := key(t, text, dir); KeySize(append(field, 0xff, 0)) != len(field) {
				t.Fatalf("% x has another size", field)
			}
		}
		n := ParseKey(append(key(t, text, sortkey.Ascending), 0xff), nil)
		if got := string(n.AppendText(nil)); exact(t, got).Cmp(exact(t, text)) != 0 {
			t.Fatalf("it became %s", got)
		}
	})
}

func TestKeysOrderAsNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(numerals, 2, 12).Draw(t, "texts")
		for _, a := range texts {
			for _, b := range texts {
				want := exact(t, a).Cmp(exact(t, b))
				x, y := key(t, a, sortkey.Ascending), key(t, b, sortkey.Ascending)
				down := bytes.Compare(key(t, a, sortkey.Descending), key(t, b, sortkey.Descending))
				if bytes.Compare(x, y) != want || down != -want || want != 0 && bytes.HasPrefix(x, y) {
					t.Fatalf("%s and %s have the keys %x and %x", a, b, x, y)
				}
			}
		}
	})
}

func TestKeyBytesNeverChange(t *testing.T) {
	for text, want := range map[string]string{
		"0": "80", "-0.0e5000": "80", "1": "c114", "01.0": "c114", "10e-1": "c114", "-1": "3eeb",
		".097": "bfc2", "123.45": "c3194564", "1e999": "ff07d014", "1e-1000": "81000114",
	} {
		if got := hex.EncodeToString(key(t, text, sortkey.Ascending)); got != want {
			t.Errorf("key of %s = %s, want %s", text, got, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for want, texts := range map[error][]string{
		ErrSyntax:  {"", "-", ".", "+.e1", "1e", "1e+", "1,5", "1.2.3", "--1", "0x10", "1_000", "Inf", "1 2", "1e1.5"},
		ErrTooLong: {"1e1000", "1e-1001", "1e99999999999999999999", "1e-99999999999999999999", strings.Repeat("7", 1001)},
	} {
		for _, text := range texts {
			if _, err := Parse([]byte(text), '.'); !errors.Is(err, want) {
				t.Errorf("Parse(%.20q) = %v, want %v", text, err, want)
			}
		}
	}
}

func TestSumsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(numerals, 1, 30).Draw(t, "texts")
		want, places := new(big.Rat), 0
		for _, text := range texts {
			want, places = want.Add(want, exact(t, text)), max(places, parse(t, text).scale)
		}
		if got, err := total(t, texts...); err != nil || got != want.FloatString(places) {
			t.Fatalf("sum = %s, %v, want %s", got, err, want.FloatString(places))
		}
	})
}

func TestSumSpelling(t *testing.T) {
	for terms, want := range map[string]string{
		"1.50 1.5":   "3.00",
		"1e3 1":      "1001",
		"-0":         "0",
		".5 -.5":     "0.0",
		"1e30 -1e30": "0",
		"1.5e-3":     "0.0015",
		strings.Repeat("999999999999999999 ", 10):  "9999999999999999990",
		strings.Repeat("-999999999999999999 ", 10): "-9999999999999999990",
	} {
		if got, err := total(t, strings.Fields(terms)...); got != want {
			t.Errorf("sum of %s = %s, %v, want %s", terms, got, err, want)
		}
	}
	for _, terms := range []string{"9e999 1e999", "1e600 1e-600", "0e-5000"} {
		if _, err := total(t, strings.Fields(terms)...); !errors.Is(err, ErrTooLong) {
			t.Errorf("sum of %s fails with %v, want %v", terms, err, ErrTooLong)
		}
	}
}
