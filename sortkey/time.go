package sortkey

import (
	"fmt"
	"time"
)

// AppendTime appends the instant t as 12 bytes, to the nanosecond. Its location and monotonic
// reading are not kept.
func AppendTime(dst []byte, t time.Time, dir Direction) []byte {
	return AppendUint32(AppendInt64(dst, t.Unix(), dir), uint32(t.Nanosecond()), dir)
}

// Time decodes what [AppendTime] wrote, in UTC.
func Time(src []byte, dir Direction) (t time.Time, rest []byte, err error) {
	seconds, rest, err := Int64(src, dir)
	if err != nil {
		return time.Time{}, nil, err
	}
	nanos, rest, err := Uint32(rest, dir)
	if err != nil {
		return time.Time{}, nil, err
	}
	if time.Duration(nanos) >= time.Second {
		return time.Time{}, nil, fmt.Errorf("%w: a time has %d nanoseconds", ErrMalformed, nanos)
	}
	return time.Unix(seconds, int64(nanos)).UTC(), rest, nil
}
