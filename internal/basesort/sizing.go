package basesort

import (
	"math/bits"
	"math/rand/v2"
	"reflect"

	"github.com/tungsort/tungsort/internal/deepsize"
)

// sampleSize is how many values of each tier are measured.
const sampleSize = 64

// sizing follows a buffer's deep size. It knows that of the entries and keys. It measures what the
// values refer to from a sample, at growing intervals, and extrapolates between those.
//
// A few hot keys may hold most of the memory, and a plain sample would miss them. So each tier is
// sampled apart: an entry is in tier t from its update number 4^t, up to the next tier's.
type sizing struct {
	updates int // additions included
	keys    int64
	reached [][]uint32 // reached[t-1] is the positions that have reached tier t
	random  rand.PCG

	values     int64 // as last measured
	measuredAt int
	perUpdate  float64
}

func tierOf(updates uint32) int { return (bits.Len32(updates) - 1) / 2 }

func (s *sizing) added(key string) {
	s.updates++
	s.keys += deepsize.Allocation(int64(len(key)))
}

func (s *sizing) updated(position, updates uint32) {
	s.updates++
	if tier := tierOf(updates); tier > tierOf(updates-1) {
		if tier > len(s.reached) {
			s.reached = append(s.reached, nil)
		}
		s.reached[tier-1] = append(s.reached[tier-1], position)
	}
}

// size estimates the heap that the buffer keeps alive, and that sorting it will take.
func (b *buffer[V]) size() int64 {
	s := &b.sizing
	if since := s.updates - s.measuredAt; since > s.measuredAt/8 {
		values := b.measureValues()
		s.perUpdate = max(0, float64(values-s.values)/float64(since))
		s.values, s.measuredAt = values, s.updates
	}
	size := s.keys + s.values + int64(s.perUpdate*float64(s.updates-s.measuredAt))
	size += int64(len(b.chunks)) * deepsize.Allocation(int64(reflect.TypeFor[[chunkSize]entry[V]]().Size()))
	size += int64(b.count) * int64(reflect.TypeFor[place]().Size())
	size += deepsize.Table(len(b.positions), reflect.TypeFor[string]().Size()+8)
	for _, positions := range s.reached {
		size += 4 * int64(cap(positions))
	}
	return size
}

func (b *buffer[V]) measureValues() (size int64) {
	s, sample := &b.sizing, make([]V, 0, sampleSize)
	count, positionOf := b.count, func(i int) int { return i }
	for tier := 0; count > 0; tier++ {
		sample = sample[:0]
		// One from each of equal stretches, at a place that no period in the input can follow.
		for i, picks := uint64(0), uint64(min(count, sampleSize)); i < picks; i++ {
			start, end := i*uint64(count)/picks, (i+1)*uint64(count)/picks
			if e := b.at(positionOf(int(start + s.random.Uint64()%(end-start)))); tierOf(e.updates) == tier {
				sample = append(sample, e.value)
			}
		}
		var risen []uint32
		if tier < len(s.reached) {
			risen = s.reached[tier]
		}
		size += deepsize.OfSampled(sample, count-len(risen))
		count, positionOf = len(risen), func(i int) int { return int(risen[i]) }
	}
	return size
}
