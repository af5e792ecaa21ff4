package shuffle

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/murmur"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/partfile"
)

// A Partitioner says which partition a key belongs to. It must be safe from any goroutine.
type Partitioner[K any] interface {
	// Partitions is their count, from 1 to [partfile.MaxPartitions].
	Partitions() int
	// Partition is the same for keys with the same bytes. One out of range fails that write with
	// [ErrPartition]. The built-in partitioners give -1 for a key that does not serialize, and for
	// every key if a shuffle would refuse them.
	Partition(key K) int
	// Equal reports whether other places every key alike. A wrong false only costs a shuffle.
	Equal(other Partitioner[K]) bool
}

func checkPartitionCount(n int) error {
	if n < 1 || n > partfile.MaxPartitions {
		return fmt.Errorf("%w: a shuffle has 1 to %d partitions, not %d", ErrPartition, partfile.MaxPartitions, n)
	}
	return nil
}

func checkPartitioner[K any](p Partitioner[K]) (err error) {
	defer errs.Recover(&err)
	if p == nil {
		return errors.New("a partitioner is missing")
	}
	if b, ok := p.(*bytePartitioner[K]); ok {
		if err := b.checkKeys(); err != nil {
			return fmt.Errorf("partitioner: %w", err)
		}
	}
	return checkPartitionCount(p.Partitions())
}

// bytePartitioner places keys by their bytes, which a writer has at hand: by hash, or by range.
type bytePartitioner[K any] struct {
	keys        typed.Serializer[K]
	partitions  int
	compare     func(a, b []byte) int // nil to hash
	inByteOrder bool
	bounds      []bound // of each partition, until the keys run out
}

// NewHashPartitioner places keys by the hash of their bytes. Those of [tungsort.String],
// [tungsort.Int32] and [tungsort.Int64] go where Spark SQL puts them. Two are equal if they have the
// same count and copies of one serializer. A shuffle refuses it if [tungsort.For] may write equal keys
// differently, as it does those of big.Rat.
func NewHashPartitioner[K any](keys tungsort.Serializer[K], partitions int) Partitioner[K] {
	return &bytePartitioner[K]{keys: typed.Unwrap(keys), partitions: partitions}
}

// NewRangePartitioner gives each partition a range of keys, in order, that holds about as much of
// sample as the others. A key equal to a bound goes to the lower partition. If the sample has too
// few distinct keys, the last partitions stay empty.
func NewRangePartitioner[K any](keys tungsort.Serializer[K], partitions int, sample []K) (_ Partitioner[K], err error) {
	defer errs.Recover(&err)
	p, err := newRanges(typed.Unwrap(keys), partitions)
	if err != nil {
		return nil, err
	}
	serialized := make([][]byte, len(sample))
	for i, key := range sample {
		if serialized[i], err = p.keys.Key().Append(nil, key); err != nil {
			return nil, fmt.Errorf("serialize a key: %w", err)
		}
	}
	p.setBounds(serialized)
	return p, nil
}

func newRanges[K any](keys typed.Serializer[K], partitions int) (*bytePartitioner[K], error) {
	if err := keys.Err(); err != nil {
		return nil, err
	}
	order, err := keys.Order()
	if err != nil {
		return nil, err
	}
	p := &bytePartitioner[K]{keys: keys, partitions: partitions, compare: bytes.Compare, inByteOrder: order == nil}
	if order != nil {
		p.compare = keys.Key().Comparer(order)
	}
	return p, checkPartitionCount(partitions)
}

func (p *bytePartitioner[K]) checkKeys() error {
	if err := p.keys.Err(); err != nil || p.compare != nil {
		return err
	}
	return p.keys.CheckEquality()
}

// setBounds takes whole keys of the sample as bounds.
func (p *bytePartitioner[K]) setBounds(sample [][]byte) {
	slices.SortFunc(sample, p.compare)
	var list boundList
	cutter := cutter{keys: len(sample), ranges: p.partitions, compare: p.compare, cut: list.add}
	for _, key := range sample {
		cutter.add(key)
	}
	cutter.end()
	p.bounds = list.bounds
}

func (p *bytePartitioner[K]) Partitions() int { return p.partitions }

func (p *bytePartitioner[K]) Partition(key K) int {
	if checkPartitioner[K](p) != nil {
		return -1
	}
	serialized, err := p.keys.Key().Append(nil, key)
	if err != nil {
		return -1
	}
	return p.place(serialized)
}

func (p *bytePartitioner[K]) place(key []byte) int {
	if p.compare == nil {
		return murmur.Partition(p.keys.Hash(key), p.partitions)
	}
	partition, _ := slices.BinarySearchFunc(p.bounds, key, func(b bound, key []byte) int { return b.compare(key, p.compare) })
	return partition
}

func (p *bytePartitioner[K]) Equal(other Partitioner[K]) bool {
	o, ok := other.(*bytePartitioner[K])
	return ok && p.keys == o.keys && p.partitions == o.partitions && (p.compare == nil) == (o.compare == nil) &&
		slices.EqualFunc(p.bounds, o.bounds, bound.equal)
}
