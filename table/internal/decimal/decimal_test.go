package decimal

import (
	"errors"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tungsort/tungsort/internal/numeral"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var numerals = rapid.OneOf(
	rapid.StringMatching(`[+-]?[019]{1,3}(\.[019]{0,3})?`),
	rapid.StringMatching(`[+-]?[0-9]{0,20}\.[0-9]{1,20}([eE][+-]?[0-9]{1,2})?`),
	rapid.StringMatching(`-?[89][0-9]{17}`),
)

func parse(t testkit.TB, text string) numeral.Number {
	n, err := numeral.Parse([]byte(text), '.')
	testkit.Must(t, err)
	return n
}

func key(t testkit.TB, text string, dir sortkey.Direction) []byte {
	n := parse(t, text)
	return n.AppendKey(nil, dir == sortkey.Descending)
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
		next, err := AppendSum(nil, &n)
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
			if field := key(t, text, dir); numeral.KeySize(append(field, 0xff, 0)) != len(field) {
				t.Fatalf("% x has another size", field)
			}
		}
		n := numeral.ParseKey(append(key(t, text, sortkey.Ascending), 0xff), nil)
		if got := string(AppendText(nil, &n)); exact(t, got).Cmp(exact(t, text)) != 0 {
			t.Fatalf("it became %s", got)
		}
	})
}

func TestSumsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(numerals, 1, 30).Draw(t, "texts")
		want, places := new(big.Rat), 0
		for _, text := range texts {
			want, places = want.Add(want, exact(t, text)), max(places, parse(t, text).Scale)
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
		if _, err := total(t, strings.Fields(terms)...); !errors.Is(err, numeral.ErrTooLong) {
			t.Errorf("sum of %s fails with %v, want %v", terms, err, numeral.ErrTooLong)
		}
	}
}
