package main

import (
	"errors"
	"fmt"
	"io"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// These are suffixes of the engine's function names. Of the frames of a sample that match either list,
// the one nearest to the leaf decides, since a serial step may run parallel tasks while it waits, and
// a task may be a serial step. A sample that matches neither is parallel.
var (
	parallelFunctions = []string{"workers.(*Pool).run"}
	serialFunctions   = []string{
		"runset.(*Set).InTurn", "runset.(*Set).work", "runset.(*Set).split", "runset.(*Set).release",
		"builder.(*track).reserve", "builder.(*Adder).count",
	}
)

// minTicks is twenty seconds of CPU time. A shorter profile may miss a share of 0.5% by chance.
const minTicks = 2000

// withSerialShare profiles each run by itself. A process has one CPU profile at a time, so -profiles
// keeps that of the last run.
func (c child) withSerialShare(once run) run {
	return func() (sample, error) {
		f, err := c.createProfile()
		if err != nil {
			return nil, err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return nil, err
		}
		got, runErr := once()
		pprof.StopCPUProfile()
		_, seekErr := f.Seek(0, io.SeekStart)
		p, err := profile.Parse(f)
		if err := errors.Join(runErr, seekErr, err); err != nil {
			return nil, err
		}
		return got, addSerialShare(got, p)
	}
}

// addSerialShare reports a share only if both lists have matched, so that a renamed function cannot
// pass for a share of 0. A list without a match is an error, unless the profile is too short to tell.
func addSerialShare(got sample, p *profile.Profile) error {
	var total, serial, parallel int64
	for _, s := range p.Sample {
		ticks := s.Value[0]
		total += ticks
		if isSerial, matched := classify(s); isSerial {
			serial += ticks
		} else if matched {
			parallel += ticks
		}
	}
	if serial > 0 && parallel > 0 {
		got[serialShare] = float64(serial) / float64(total)
	} else if total >= minTicks {
		return fmt.Errorf("of %d profile samples, %d match %q and %d match %q: was a function renamed?",
			total, serial, serialFunctions, parallel, parallelFunctions)
	}
	return nil
}

func classify(s *profile.Sample) (isSerial, matched bool) {
	for _, location := range s.Location {
		for _, line := range location.Line { // inlined calls, also from the leaf
			matches := func(suffix string) bool { return strings.HasSuffix(line.Function.Name, suffix) }
			if slices.ContainsFunc(serialFunctions, matches) {
				return true, true
			}
			if slices.ContainsFunc(parallelFunctions, matches) {
				return false, true
			}
		}
	}
	return false, false
}
