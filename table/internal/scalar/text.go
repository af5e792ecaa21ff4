package scalar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/decimal"
)

// AppendText appends a cell as text. A number has all its places, or as a float the fewest digits that tell it from
// any other. It may be Infinity, -Infinity or NaN. A time is in ISO 8601.
func AppendText(dst []byte, t cell.Type, c []byte) []byte {
	switch t.Kind {
	case cell.Bytes:
		return appendEscaped(dst, c)
	case cell.UUID:
		return fmt.Appendf(dst, "%x-%x-%x-%x-%x", c[:4], c[4:6], c[6:8], c[8:10], c[10:])
	case cell.Bool:
		return strconv.AppendBool(dst, c[0] != 0)
	case cell.Int, cell.Uint, cell.BigEndianInt:
		return appendDecimal(dst, t, c)
	case cell.Float:
		return appendFloat(dst, Float(c), 8*max(len(c), 4))
	case cell.Date:
		return timeOf(t, c).AppendFormat(dst, time.DateOnly)
	case cell.TimeOfDay:
		seconds, _ := Instant(t, c)
		return timeOf(t, c).AppendFormat(fmt.Appendf(dst, "%02d", seconds/3600), ":04:05.999999999") // 24:00 is one too.
	case cell.Timestamp, cell.JulianTime:
		if dst = timeOf(t, c).AppendFormat(dst, time.RFC3339Nano); t.Local {
			return dst[:len(dst)-len("Z")]
		}
		return dst
	}
	return append(dst, c...)
}

// appendEscaped keeps printable ASCII, since old writers store strings as bytes. This is DuckDB's text of a blob.
func appendEscaped(dst, c []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, b := range c {
		if b >= ' ' && b <= '~' && b != '\\' && b != '\'' && b != '"' {
			dst = append(dst, b)
		} else {
			dst = append(dst, '\\', 'x', digits[b>>4], digits[b&15])
		}
	}
	return dst
}

func appendDecimal(dst []byte, t cell.Type, c []byte) []byte {
	start := len(dst)
	if n, fits := Int(t, c); fits {
		dst = strconv.AppendInt(dst, n, 10)
	} else {
		dst = bigInt(t, c).Append(dst, 10)
	}
	if t.Scale < 0 {
		return strconv.AppendInt(append(dst, 'e'), int64(-t.Scale), 10)
	}
	if t.Scale == 0 {
		return dst
	}
	if dst[start] == '-' {
		start++
	}
	if lacking := t.Scale + 1 - (len(dst) - start); lacking > 0 {
		dst = slices.Insert(dst, start, bytes.Repeat([]byte{'0'}, lacking)...)
	}
	return slices.Insert(dst, len(dst)-t.Scale, '.')
}

// appendFloat uses an exponent where JavaScript does.
func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// ErrRange means that a number does not fit a type.
var ErrRange = errors.New("too large for its column's type")

// AppendNumber appends the cell of a number. An integer type must have all its places. A Float has 8 bytes and is
// the nearest one, and any other type takes the text.
func AppendNumber(dst []byte, t cell.Type, text []byte) ([]byte, error) {
	if t.Kind == cell.Float {
		f, _ := strconv.ParseFloat(string(text), 64) // One that is too large gives an infinity.
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), nil
	}
	if !IsInteger(t) {
		return append(dst, text...), nil
	}
	start := len(dst)
	if f, ok := decimal.ParseFixed(text, '.'); ok {
		if f, ok = f.At(t.Scale); ok {
			dst = binary.LittleEndian.AppendUint64(dst, uint64(f.Units))
			return resize(dst, start, t, byte(f.Units>>63)), nil
		}
	}
	n, err := unitsOf(text, t)
	if err != nil {
		return dst, err
	}
	var fill byte
	if n.Sign() < 0 {
		n, fill = n.Not(n), 0xff
	}
	for _, digit := range slices.Backward(n.FillBytes(make([]byte, n.BitLen()/8+1))) {
		dst = append(dst, digit^fill)
	}
	return resize(dst, start, t, fill), nil
}

// unitsOf returns a number as an integer of a type, if it fits.
func unitsOf(text []byte, t cell.Type) (*big.Int, error) {
	exact, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return nil, ErrRange
	}
	factor, _ := new(big.Rat).SetString("1e" + strconv.Itoa(t.Scale))
	n := exact.Mul(exact, factor).Num()
	fits := n.IsInt64() || t.Kind == cell.Uint && n.IsUint64()
	if t.Precision > 0 {
		fits = len(new(big.Int).Abs(n).String()) <= t.Precision
	}
	if !fits || !exact.IsInt() {
		return nil, ErrRange
	}
	return n, nil
}

// resize gives the little-endian integer at dst[start:] the size and the byte order of a type.
func resize(dst []byte, start int, t cell.Type, fill byte) []byte {
	for len(dst)-start < t.Size {
		dst = append(dst, fill)
	}
	if t.Size > 0 {
		dst = dst[:start+t.Size]
	}
	if t.Kind == cell.BigEndianInt {
		slices.Reverse(dst[start:])
	}
	return dst
}
