package main

import (
	"testing"

	"github.com/google/pprof/profile"
)

func TestTheFrameNearestTheLeafDecides(t *testing.T) {
	serial, parallel := "path/"+serialFunctions[0], "path/"+parallelFunctions[0]
	stack := func(ticks int64, leafFirst ...string) *profile.Sample {
		s := &profile.Sample{Value: []int64{ticks}}
		for _, name := range leafFirst {
			s.Location = append(s.Location, &profile.Location{Line: []profile.Line{{Function: &profile.Function{Name: name}}}})
		}
		return s
	}
	for name, c := range map[string]struct {
		samples []*profile.Sample
		share   float64 // 0 for none
		fails   bool
	}{
		"nested":           {samples: []*profile.Sample{stack(1, "leaf", serial, parallel), stack(2, parallel, serial), stack(1, "other")}, share: 0.25},
		"serial renamed":   {samples: []*profile.Sample{stack(minTicks, parallel)}, fails: true},
		"parallel renamed": {samples: []*profile.Sample{stack(minTicks, serial)}, fails: true},
		"too short":        {samples: []*profile.Sample{stack(minTicks-1, parallel)}},
	} {
		got := sample{}
		err := addSerialShare(got, &profile.Profile{Sample: c.samples})
		if share, reported := got[serialShare]; share != c.share || reported != (c.share > 0) || (err != nil) != c.fails {
			t.Errorf("%s: got %v, error %v", name, got, err)
		}
	}
}
