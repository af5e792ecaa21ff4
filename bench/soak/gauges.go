package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// gauges are what must stay flat. The slack allows for the runtime, which adds a thread or a heap
// arena now and then, and for the pages that the pool keeps.
var gauges = [...]struct {
	name  string
	slack int
}{{"MiB resident", 8}, {"descriptors", 0}, {"mappings", 8}, {"goroutines", 0}}

type reading [len(gauges)]int

func readGauges() (reading, error) {
	debug.FreeOSMemory() // the models' garbage is no leak
	statm, statmErr := os.ReadFile("/proc/self/statm")
	descriptors, descriptorsErr := os.ReadDir("/proc/self/fd")
	mappings, mappingsErr := os.ReadFile("/proc/self/maps")
	var size, resident int
	_, scanErr := fmt.Sscan(string(statm), &size, &resident)
	r := reading{resident * os.Getpagesize() >> 20, len(descriptors), bytes.Count(mappings, []byte("\n")), runtime.NumGoroutine()}
	return r, errors.Join(statmErr, descriptorsErr, mappingsErr, scanErr)
}

func (r reading) String() string {
	var parts []string
	for i, g := range gauges {
		parts = append(parts, fmt.Sprint(r[i], " ", g.name))
	}
	return strings.Join(parts, ", ")
}

// checkFlat sets the median of the last third of the readings against the highest of the first third,
// so that growth fails and a blip does not.
func checkFlat(readings []reading) (err error) {
	third := len(readings) / 3
	for i, g := range gauges {
		var values []int
		for _, r := range readings {
			values = append(values, r[i])
		}
		early, late := slices.Max(values[:third]), slices.Sorted(slices.Values(values[len(values)-third:]))[third/2]
		if late > early+g.slack {
			err = errors.Join(err, fmt.Errorf("%d %s grew to %d", early, g.name, late))
		}
	}
	return err
}
