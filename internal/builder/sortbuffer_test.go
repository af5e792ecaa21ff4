package builder

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestSortBuffersSortStably(t *testing.T) {
	const size = 64 << 10
	longestFirst := func(a, b []byte) int { return len(b) - len(a) } // so keys that differ can tie
	for name, config := range map[string]runset.Config{
		"scattered":            {Partitions: 7}, // once there are as many records
		"by pointer":           {Partitions: store.MaxPartitions},
		"by key":               {Partitions: 1, Order: merge.Order{ByKey: true}},
		"by partition and key": {Partitions: 3, Order: merge.Order{ByKey: true}},
		"with Compare":         {Partitions: 3, Order: merge.Order{ByKey: true, Compare: longestFirst}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &sortBuffer{compare: config.Compare}
			s.init(&config, make([]byte, sortBufferMemory(size)), size)
			for round := range 30 {
				s.start(nil, run.NewHeapPage(nil, size), nil)
				added, largest := fill(s, testkit.Rand(uint64(round)), 1+round*round*round/10) // the last rounds fill it
				testkit.Must(t, s.seal())
				wantRecords(t, recordsOf(t, s.page), stableSort(added, config.Order))
				if got := s.page.Info().Largest; got != largest {
					t.Fatalf("the page gives its largest frame as %d bytes, want %d", got, largest)
				}
			}
		})
	}
}

// fill adds up to that many records. Their keys share a prefix, which a few of them end within, and then
// differ in a few bytes. Those include 0, which must not pass for the end of a key.
func fill(s *sortBuffer, random *rand.Rand, count int) (added []record, largest int) {
	prefix := bytes.Repeat([]byte("p"), []int{0, 0, 3, maxSkip, serde.ShortKey, 3 * maxSkip}[random.IntN(6)])
	cutOneIn, tail := 1<<random.IntN(16), 1+random.IntN(16)
	for i := range count {
		r := record{Key: bytes.Clone(prefix), Value: strconv.AppendInt(make([]byte, random.IntN(shortFrame)), int64(i), 10)}
		r.Partition = random.IntN(min(s.config.Partitions, 50)) * max(1, s.config.Partitions/50)
		if random.IntN(cutOneIn) == 0 {
			r.Key = r.Key[:random.IntN(len(prefix)+1)]
		}
		for range random.IntN(tail) {
			r.Key = append(r.Key, "\x00\x00\x00\x01\xff"[random.IntN(5)])
		}
		frame := serde.Record{Key: r.Key, Value: r.Value, Keyed: true}.AppendFrame(nil)
		if !s.fits(1, len(frame)) {
			break
		}
		copy(s.claim(r.Partition, len(frame)), frame)
		added, largest = append(added, r), max(largest, len(frame))
	}
	return added, largest
}

func recordsOf(t *testing.T, page *run.Page) (records []record) {
	t.Helper()
	for source := page.NewSource(nil); ; {
		partition, err := source.Next()
		if err == io.EOF {
			return records
		}
		testkit.Must(t, err)
		for frames := source.Frames(); len(frames) > 0; frames = frames[serde.FrameSize(frames):] {
			key, value, _ := serde.SplitKeyed(serde.FirstFrame(frames))
			records = append(records, record{Partition: partition, Key: key, Value: value})
		}
	}
}
