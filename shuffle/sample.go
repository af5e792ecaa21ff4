package shuffle

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/errs"
)

// sampleBounds sets the bounds of p from the keys of in, and returns how many each partition has.
func sampleBounds[K, V any](ctx context.Context, m *Manager, in *Dataset[K, V], p *bytePartitioner[K]) (counts []int64, err error) {
	defer errs.Recover(&err)
	const perPartition, maxSize = 128, 1 << 18
	s := sample{size: min(p.partitions, maxSize/perPartition) * perPartition}
	s.threshold.Store(math.MaxUint64)
	counts = make([]int64, len(in.Partitions))
	err = in.ForEach(ctx, m, func(_ context.Context, i int, pairs iter.Seq2[tungsort.Pair[K, V], error]) error {
		keys, tickets, count := p.keys.KeyCoder(), rand.NewPCG(uint64(i), 0), int64(0)
		defer func() { counts[i] = count }()
		return eachPair(pairs, func(key K, _ V) error {
			count++
			ticket := tickets.Uint64()
			if ticket > s.threshold.Load() {
				return nil
			}
			serialized, err := keys.Encode(key)
			s.add(drawn{ticket, bytes.Clone(serialized)})
			return err
		})
	})
	if err == nil {
		p.setBounds(s.keys())
	}
	return counts, err
}

// sample keeps the keys that drew the lowest random tickets. So it is uniform over partitions of any
// sizes, and the same however their tasks interleave.
type sample struct {
	size      int
	threshold atomic.Uint64 // no higher ticket can stay

	mu    sync.Mutex
	drawn []drawn
}

type drawn struct {
	ticket uint64
	key    []byte
}

func (s *sample) add(d drawn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drawn = append(s.drawn, d); len(s.drawn) == 2*s.size {
		s.trim()
	}
}

func (s *sample) trim() {
	if len(s.drawn) > s.size {
		slices.SortFunc(s.drawn, func(a, b drawn) int { return cmp.Compare(a.ticket, b.ticket) })
		s.drawn = s.drawn[:s.size]
		s.threshold.Store(s.drawn[s.size-1].ticket)
	}
}

func (s *sample) keys() [][]byte {
	s.trim()
	keys := make([][]byte, len(s.drawn))
	for i, d := range s.drawn {
		keys[i] = d.key
	}
	return keys
}
