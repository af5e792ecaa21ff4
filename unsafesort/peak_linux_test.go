//go:build !race

package unsafesort_test

import (
	"encoding/binary"
	"sync/atomic"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/unsafesort"
)

// The adders' buffers take most of the budget, and must have left RSS when pages and the commit take their place.
func TestClosedAddersLeaveTheirMemoryToTheCommit(t *testing.T) {
	checkPeak(t, func(t *testing.T, opts unsafesort.KeyOptions) {
		const each = adderMemory / measuredValue
		s, adders := sorting.fillKeyed(t, opts, nil), make([]*unsafesort.KeyAdder, measuredBudget*5/6/adderMemory)
		var key [8]byte
		for i := range adders {
			var err error
			adders[i], err = s.NewAdder()
			testkit.Must(t, err)
			for j := i * each; j < (i+1)*each; j++ {
				binary.BigEndian.PutUint64(key[:], uint64(j)*0x9e3779b97f4a7c15)
				testkit.Must(t, adders[i].Add(0, key[:], noise[j:][:measuredValue]))
			}
		}
		for _, a := range adders {
			testkit.Must(t, a.Close())
		}
		_, err := s.Commit(t.Context(), newPrefix(t))
		testkit.Must(t, err)
	})
}

func TestRangesOverLargeRecordsStayWithinTheBudget(t *testing.T) {
	checkPeak(t, func(t *testing.T, opts unsafesort.KeyOptions) {
		const ranges, each = 64, 3
		s := sorting.fillKeyed(t, opts, nil)
		for i := range ranges * each { // each run spans all the ranges
			testkit.Must(t, s.Add(0, []byte{byte(i * 37 % ranges), byte(i)}, noise[i:][:mib]))
		}
		var total atomic.Int64
		testkit.Must(t, sideBySide(ranges, func(i int) error {
			n, err := count(s.Range(t.Context(), 0, []byte{byte(i)}, []byte{byte(i + 1)}))
			total.Add(int64(n))
			return err
		}))
		if total.Load() != ranges*each {
			t.Errorf("the ranges have %d records", total.Load())
		}
	})
}
