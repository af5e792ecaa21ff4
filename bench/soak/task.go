package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/tungsort/tungsort/partfile"
)

// A task is one random job and its check against a model.
type task struct {
	*soak
	*rand.Rand
	number int
}

func (t task) run(ctx context.Context) error {
	return pick(t, t.sortByPartition, t.sortByKey, t.shuffle, t.shuffle)(ctx)
}

func pick[T any](t task, choices ...T) T { return choices[t.IntN(len(choices))] }

func (t task) codec() partfile.Codec {
	return pick(t, partfile.None, partfile.LZ4, partfile.Snappy, partfile.Zstd)
}

// records makes up to about 12 MB, with keys that repeat and now and then a value larger than a page.
func (t task) records(partitions int) []partfile.Record {
	text := make([]byte, 3<<19)
	for i := range text {
		text[i] = 'a' + byte(t.Uint32()%4)
	}
	maxSize, keys, prefix := pick(t, 16, 200, 5000), pick[uint32](t, 10, 1000, 1<<30), pick(t, "", "a prefix that all keys share/")
	records := make([]partfile.Record, t.IntN(pick(t, 100, 24<<20/(maxSize+100))))
	for i := range records {
		size := t.IntN(maxSize)
		if t.IntN(100_000) == 0 {
			size = t.IntN(len(text))
		}
		key := t.Uint32N(keys)
		records[i] = partfile.Record{
			Partition: int(key) % partitions,
			Key:       binary.LittleEndian.AppendUint32([]byte(prefix), key),
			Value:     text[t.IntN(len(text)-size+1):][:size],
		}
	}
	return records
}

// sorted is the model: by partition, then by key unless compare is nil, then by arrival.
func sorted(records []partfile.Record, compare func(a, b []byte) int) []partfile.Record {
	order := make([]int, len(records))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		c := cmp.Compare(records[i].Partition, records[j].Partition)
		if c == 0 && compare != nil {
			c = compare(records[i].Key, records[j].Key)
		}
		return cmp.Or(c, i-j)
	})
	result := make([]partfile.Record, len(records))
	for i, from := range order {
		result[i] = records[from]
	}
	return result
}

// foldEnds keeps the first 8 bytes and the last 8 of two values joined. It is associative, and
// sensitive to order.
func foldEnds(older, newer []byte) []byte {
	both := slices.Concat(older, newer)
	if len(both) <= 16 {
		return both
	}
	return slices.Concat(both[:8], both[len(both)-8:])
}

// folded joins the neighbours in sorted records that have one key.
func folded(records []partfile.Record) (result []partfile.Record) {
	for _, r := range records {
		if last := len(result) - 1; last >= 0 && bytes.Equal(result[last].Key, r.Key) {
			result[last].Value = foldEnds(result[last].Value, r.Value)
		} else {
			result = append(result, r)
		}
	}
	return result
}

func verify(got iter.Seq2[partfile.Record, error], want []partfile.Record) error {
	count := 0
	for r, err := range got {
		if err != nil {
			return err
		}
		if count == len(want) || r.Partition != want[count].Partition || !bytes.Equal(r.Key, want[count].Key) || !bytes.Equal(r.Value, want[count].Value) {
			return fmt.Errorf("record %d of %d is wrong", count, len(want))
		}
		count++
	}
	if count < len(want) {
		return fmt.Errorf("%d records came out, of %d", count, len(want))
	}
	return nil
}
