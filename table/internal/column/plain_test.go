package column

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

// A new parser has seen nothing of its column, and so reads its first cell with all care.
func TestBatchAgreesWithSingleCells(t *testing.T) {
	numbers := "0|-0|7|-12.50|.5|5.|007|+1| 3|1e3|123456789012345678|1234567890123456789|0.000000000000000001||NA|inf|" + lacking
	random := testkit.Rand(1)
	for _, c := range []struct {
		spec  string
		setup setup
		cells string
	}{
		{"k", setup{}, "|a|a\x00|\x01|fifteen bytes..|sixteen bytes...|sixteen bytes..\x00|seventeen bytes..|\xff|" + lacking},
		{"k:num", setup{}, numbers},
		{"k:num:desc", setup{Notation: Notation{DecimalComma: true}}, strings.ReplaceAll(numbers, ".", ",")},
		{"k:time", setup{}, "2024-02-29|1969-12-31 23:59:59|2001-01-01T00:00:00Z|2001-01-01T00:00:00.5Z|0000-01-01|9999-12-31|1 Mar 2024||" + lacking},
		{"k", setup{json: true}, `""|"a"|"\u0000\n"|"1"|1|-2.50|1e2|true|null|` + lacking},
		{"k:num", setup{json: true}, `1|-2.50|"3"|""|null`},
	} {
		kinds, selection := strings.Split(c.cells, "|"), c.setup.selection(t, c.spec)
		texts, cells, lines := make([]string, 500), make([][]byte, 500), make([]int64, 500)
		for row := range texts {
			texts[row], lines[row] = kinds[random.IntN(len(kinds))], int64(row+1)
			if texts[row] != lacking {
				cells[row] = []byte(texts[row] + "\x00,1.5,spare capacity")[:len(texts[row])]
			}
		}
		p := selection.NewParser()
		rows, err := p.Parse([][][]byte{cells}, lines)
		testkit.Must(t, err)
		keys, ends := p.AppendKeys(nil, []int{0}, 1, rows)
		for row, text := range texts {
			single := selection.NewParser()
			testkit.Must(t, parseRow(single, 1, text))
			got, want := keys[ends[row]:ends[row+1]], single.AppendKey(nil, 1)
			if !bytes.Equal(got, want) || p.Values(0)[row].Hash(1) != single.Value(0).Hash(1) {
				t.Fatalf("%s: %q has the key %x, want %x", c.spec, text, got, want)
			}
			if !selection.KeepsText(&selection.Columns[0]) {
				continue
			}
			if back, rest := CutText(append(want, 7)); !bytes.Equal(back, cells[row]) || string(rest) != "\x07" {
				t.Fatalf("%q comes back as %q before %q", text, back, rest)
			}
		}
	}
}

func TestFirstErrorOfABatchIsThatOfItsEarliestRow(t *testing.T) {
	column := func(cells string) [][]byte { return bytes.Split([]byte(cells), []byte("|")) }
	p := setup{}.selection(t, "a:num", "b:num", "c:num").NewParser()
	rows, err := p.Parse([][][]byte{column("1|2|x"), column("1|y|3"), column("1|z|3")}, []int64{5, 6, 7})
	if rows != 1 || err == nil || !strings.Contains(err.Error(), `"y"`) || !strings.Contains(err.Error(), "line 6") {
		t.Errorf("got %d rows and %v", rows, err)
	}
}

func TestKeysOfFarTimesKeepTheirOrder(t *testing.T) {
	var ascending, descending [][]byte
	for _, seconds := range []int64{-1 << 50, -1<<38 - 1, -1 << 38, -1<<38 + 1, -1, 0, 1<<38 - 2, 1<<38 - 1, 1 << 38, 1 << 50} {
		for _, nanos := range []int32{0, 1, int32(time.Second - 1)} {
			v := Value{kind: kindTime, units: seconds, nanos: nanos}
			// What follows a field must not change the order.
			ascending = append(ascending, append(v.AppendKey(nil, sortkey.Ascending), 0xff-byte(len(ascending))))
			descending = slices.Insert(descending, 0, append(v.AppendKey(nil, sortkey.Descending), byte(len(descending))))
		}
	}
	if !slices.IsSortedFunc(ascending, bytes.Compare) || !slices.IsSortedFunc(descending, bytes.Compare) {
		t.Errorf("the keys are %x and %x", ascending, descending)
	}
}
