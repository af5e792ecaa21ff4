package scalar

import (
	"encoding/hex"
	"errors"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/cell"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestTheTextOfCells(t *testing.T) {
	wide := cell.Type{Kind: cell.BigEndianInt, Size: 16, Scale: 2, Precision: 38}
	for _, c := range []struct {
		cell.Type
		bytes, text string
	}{
		{cell.Type{Kind: cell.Int, Size: 1}, "80", "-128"},
		{cell.Type{Kind: cell.Int, Size: 4, Scale: 3}, "fbffffff", "-0.005"},
		{cell.Type{Kind: cell.Int, Size: 4, Scale: -2}, "07000000", "7e2"},
		{cell.Type{Kind: cell.Int, Size: 8}, "0000000000000080", "-9223372036854775808"},
		{cell.Type{Kind: cell.Int, Size: 16, Precision: 38}, "00000000000000800000000000000000", "9223372036854775808"},
		{cell.Type{Kind: cell.Uint, Size: 4}, "ffffffff", "4294967295"},
		{cell.Type{Kind: cell.Uint, Size: 8}, "ffffffffffffffff", "18446744073709551615"},
		{wide, "ffffffffffffffffffffffffffffff6a", "-1.50"},
		{wide, "b4c4b357a5793b85f675ddc000000001", "-999999999999999999999999999999999999.99"},
		{cell.Type{Kind: cell.Float, Size: 8}, "9a9999999999b93f", "0.1"},
		{cell.Type{Kind: cell.Float, Size: 8}, "0100000000000000", "5e-324"},
		{cell.Type{Kind: cell.Float, Size: 8}, "000000000000f0ff", "-Infinity"},
		{cell.Type{Kind: cell.Float}, "cdcccc3d", "0.1"},
		{cell.Type{Kind: cell.Float}, "00c1", "-2.5"},
		{cell.Type{Kind: cell.Float}, "0100", "5.9604645e-08"},
		{cell.Type{Kind: cell.Float}, "007e", "NaN"},
		{cell.Type{Kind: cell.Date}, "ffffffff", "1969-12-31"},
		{cell.Type{Kind: cell.Timestamp, Scale: 3}, "ffffffffffffffff", "1969-12-31T23:59:59.999Z"},
		{cell.Type{Kind: cell.Timestamp, Scale: 9, Local: true}, "000000000000000001000000", "2554-07-21T23:34:33.709551616"},
		{cell.Type{Kind: cell.TimeOfDay, Scale: 3}, "005c2605", "24:00:00"},
		{cell.Type{Kind: cell.JulianTime}, "01000000000000008d3d2500", "1970-01-02T00:00:00.000000001Z"},
		{cell.Type{Kind: cell.UUID}, "000102030405060708090a0b0c0d0e0f", "00010203-0405-0607-0809-0a0b0c0d0e0f"},
		{cell.Type{Kind: cell.Bytes}, "615c00ff", `a\x5C\x00\xFF`},
		{cell.Type{Kind: cell.Bool}, "01", "true"},
	} {
		bytes, err := hex.DecodeString(c.bytes)
		testkit.Must(t, err)
		if got := AppendText([]byte("x"), c.Type, bytes); string(got) != "x"+c.text {
			t.Errorf("%+v: %s", c, got)
		}
		if !IsNumber(c.Type) || c.Size == 0 {
			continue
		}
		if got, err := AppendNumber([]byte{0xee}, c.Type, []byte(c.text)); err != nil || hex.EncodeToString(got) != "ee"+c.bytes {
			t.Errorf("%+v: back as %x, %v", c, got, err)
		}
	}
}

func TestANumberThatDoesNotFitIsAnError(t *testing.T) {
	for text, in := range map[string]cell.Type{
		"9223372036854775808": {Kind: cell.Int, Size: 8},
		"1e36":                {Kind: cell.Int, Size: 16, Scale: 2, Precision: 38},
		"0.001":               {Kind: cell.Int, Size: 8, Scale: 2, Precision: 18},
		"Infinity":            {Kind: cell.Int, Size: 8},
	} {
		if got, err := AppendNumber(nil, in, []byte(text)); !errors.Is(err, ErrRange) {
			t.Errorf("%s: %x, %v", text, got, err)
		}
	}
}
