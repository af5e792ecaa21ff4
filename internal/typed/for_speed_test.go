package typed

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

type click struct {
	User    string
	At      time.Time
	Page    int64
	Status  int32
	Seconds float64
}

var aClick = click{"user-0012345@example", time.Unix(1_700_000_000, 123).UTC(), 4711, 200, 0.25}

// clickValueByHand keeps all that For keeps, and in the same bytes.
var clickValueByHand = Encoding[click]{
	Append: func(dst []byte, c click) ([]byte, error) {
		dst = append(binary.AppendUvarint(dst, uint64(len(c.User))), c.User...)
		dst = binary.BigEndian.AppendUint64(dst, uint64(c.At.Unix())^1<<63)
		dst = binary.BigEndian.AppendUint32(dst, uint32(c.At.Nanosecond()))
		_, offset := c.At.Zone()
		dst = binary.BigEndian.AppendUint32(dst, uint32(offset))
		dst = binary.BigEndian.AppendUint64(dst, uint64(c.Page)^1<<63)
		dst = binary.BigEndian.AppendUint32(dst, uint32(c.Status)^1<<31)
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(c.Seconds)), nil
	},
	Decode: func(src []byte) (c click, err error) {
		length, n := binary.Uvarint(src)
		if n <= 0 || length > uint64(len(src)) || len(src)-n-int(length) != 36 {
			return c, errCut
		}
		c.User = string(src[n : n+int(length)])
		src = src[n+int(length):]
		c.At = time.Unix(int64(binary.BigEndian.Uint64(src)^1<<63), int64(binary.BigEndian.Uint32(src[8:]))).UTC()
		if offset := int32(binary.BigEndian.Uint32(src[12:])); offset != 0 {
			c.At = c.At.In(time.FixedZone("", int(offset)))
		}
		src = src[16:]
		c.Page = int64(binary.BigEndian.Uint64(src) ^ 1<<63)
		c.Status = int32(binary.BigEndian.Uint32(src[8:]) ^ 1<<31)
		c.Seconds = math.Float64frombits(binary.BigEndian.Uint64(src[12:]))
		return c, nil
	},
}

var clickKeyByHand = Encoding[click]{
	Append: func(dst []byte, c click) ([]byte, error) {
		dst = sortkey.AppendString(dst, c.User, sortkey.Ascending)
		dst = sortkey.AppendTime(dst, c.At, sortkey.Ascending)
		dst = sortkey.AppendInt64(dst, c.Page, sortkey.Ascending)
		dst = sortkey.AppendInt32(dst, c.Status, sortkey.Ascending)
		return sortkey.AppendFloat64(dst, c.Seconds, sortkey.Ascending), nil
	},
	Decode: func(src []byte) (c click, err error) {
		if c.User, src, err = sortkey.String(src, sortkey.Ascending); err != nil {
			return c, err
		}
		if c.At, src, err = sortkey.Time(src, sortkey.Ascending); err != nil {
			return c, err
		}
		if c.Page, src, err = sortkey.Int64(src, sortkey.Ascending); err != nil {
			return c, err
		}
		if c.Status, src, err = sortkey.Int32(src, sortkey.Ascending); err != nil {
			return c, err
		}
		if c.Seconds, src, err = sortkey.Float64(src, sortkey.Ascending); err == nil && len(src) > 0 {
			err = errors.New("bytes follow")
		}
		return c, err
	},
}

func BenchmarkForKey(b *testing.B) { besideHandWritten(b, For[click]().Key(), clickKeyByHand, aClick) }
func BenchmarkForValue(b *testing.B) {
	besideHandWritten(b, For[click]().Value(), clickValueByHand, aClick)
}

func BenchmarkForValueInAZone(b *testing.B) {
	zoned := aClick
	zoned.At = zoned.At.In(time.FixedZone("", 3600))
	besideHandWritten(b, For[click]().Value(), clickValueByHand, zoned)
}

func BenchmarkForValueOfNow(b *testing.B) {
	now := aClick
	now.At = time.Now()
	besideHandWritten(b, For[click]().Value(), clickValueByHand, now)
}

// BenchmarkForChangedValue decodes a click from its own bytes, and from those of earlier versions of it.
func BenchmarkForChangedValue(b *testing.B) {
	type fewerFields struct {
		At     time.Time
		User   string
		Page   int64
		Status int32
	}
	type everyChange struct {
		User    string
		Agent   string
		At      time.Time
		Page    int64
		Status  int16
		Seconds float64
	}
	c := aClick
	b.Run("unchanged", func(b *testing.B) { decodeAsClick(b, c) })
	b.Run("added-moved", func(b *testing.B) { decodeAsClick(b, fewerFields{c.At, c.User, c.Page, c.Status}) })
	b.Run("dropped-widened", func(b *testing.B) { decodeAsClick(b, everyChange{c.User, "curl/8", c.At, c.Page, 200, c.Seconds}) })
}

func decodeAsClick[T any](b *testing.B, stored T) {
	written, err := For[T]().Value().Append(nil, stored)
	testkit.Must(b, err)
	reader, err := ReaderOf(describedAs(b, Empty(), For[T]()), Empty(), For[click]())
	testkit.Must(b, err)
	for b.Loop() {
		if c, err := reader.Decoder.Decode(written); err != nil || c.Status != aClick.Status {
			b.Fatal(c, err)
		}
	}
}

func besideHandWritten(b *testing.B, derived, byHand Encoding[click], c click) {
	written, err := derived.Append(nil, c)
	testkit.Must(b, err)
	if want, _ := byHand.Append(nil, c); !bytes.Equal(written, want) {
		b.Fatalf("For writes %x, and the hand-written codec %x", written, want)
	}
	b.Run("encode", func(b *testing.B) {
		buffer := make([]byte, 0, 128)
		inTurns(b, derived, byHand, func(e Encoding[click], n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				_, err = e.Append(buffer, c)
			}
			return err
		})
	})
	b.Run("decode", func(b *testing.B) {
		inTurns(b, derived, byHand, func(e Encoding[click], n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				_, err = e.Decode(written)
			}
			return err
		})
	})
}

// inTurns times short batches of both encodings in turn, and reports the fastest of each, so that other
// work on the machine does not favor either.
func inTurns(b *testing.B, derived, byHand Encoding[click], run func(e Encoding[click], n int) error) {
	const batch = 10_000
	fastest := [2]float64{math.Inf(1), math.Inf(1)}
	for b.Loop() {
		for i, e := range [2]Encoding[click]{derived, byHand} {
			start := time.Now()
			testkit.Must(b, run(e, batch))
			fastest[i] = min(fastest[i], float64(time.Since(start))/batch)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(fastest[0], "For-ns")
	b.ReportMetric(fastest[1], "hand-ns")
	b.ReportMetric(fastest[0]/fastest[1], "ratio")
}
