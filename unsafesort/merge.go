package unsafesort

import (
	"context"
	"iter"
	"slices"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/partfile"
)

// Merge yields the records of inputs that are sorted already, in the byte order of their keys, and stops
// after an error. A record's bytes are valid until the next step, and its Partition is 0. Among equal keys,
// those of an earlier input are older and come first. combine is as [KeyOptions].Combine, and may be nil.
//
// An input returns its next record, which must be valid until its next call, or io.EOF. It is called on the
// loop's goroutine, and not again after io.EOF. Any other error of an input is yielded as it is. A key that
// is out of order is an error, and so is a record past [partfile.MaxRecord], with [ErrRecordTooLarge].
//
// Merge reads ahead by about 16 KiB and one record of each input, on the Go heap. So an error may come
// before the records that precede it, and a loop that ends early loses what has been read ahead.
func Merge(ctx context.Context, inputs []func() (key, value []byte, err error), combine func(dst, key, older, newer []byte) ([]byte, error)) iter.Seq2[partfile.Record, error] {
	inputs = slices.Clone(inputs)
	return func(yield func(partfile.Record, error) bool) {
		for record, err := range merge.Pulled(ctx, inputs, combine) {
			if !yield(partfile.Record{Key: record.Key, Value: record.Value}, err) {
				return
			}
		}
	}
}
