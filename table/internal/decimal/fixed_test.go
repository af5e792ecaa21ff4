package decimal

import (
	"bytes"
	"math"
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
		want, err := n.AppendSum(nil)
		testkit.Must(t, err)
		if got := f.AppendSum(nil); !bytes.Equal(got, want) {
			t.Fatalf("%q: the sum is %x, want %x", text, got, want)
		}
		for _, dir := range []sortkey.Direction{sortkey.Ascending, sortkey.Descending} {
			if got, want := f.AppendKey([]byte{7}, dir), n.AppendKey([]byte{7}, dir); !bytes.Equal(got, want) {
				t.Fatalf("%q: the key is %x, want %x", text, got, want)
			}
		}
		checkText(t, f)
	}
}

func checkText(t *testing.T, f Fixed) {
	t.Helper()
	if got, want := string(f.appendText(nil)), apd.New(f.Units, -int32(f.Scale)).Text('f'); got != want {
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

func FuzzFixedAgreesWithNumber(f *testing.F) {
	for _, seed := range []string{"0", "-0.00", ".", "-.5", "12345.67", "999999999999999999", "0.00000000000000001", "1e5", "100000000"} {
		f.Add(seed)
	}
	f.Fuzz(checkFixed)
}
