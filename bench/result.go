package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// A result is all that one job measured. It is kept as JSON beside the report.
type result struct {
	Job, Title string
	Machine    string
	Scale      float64
	Columns    []measure
	Cost       cost `json:",omitzero"`
	Rows       []row
	Notes      []string
}

type row struct {
	Side      string
	Threads   int
	Reference bool
	SQLPeer   bool
	Baseline  bool
	Samples   []sample
}

// values are in ascending order, and there are none if the side does not report m.
func (r row) values(m measure) (values []float64) {
	for _, s := range r.Samples {
		if v, ok := s[m]; ok {
			values = append(values, v)
		}
	}
	slices.Sort(values)
	return values
}

func (r row) median(m measure) (float64, bool) {
	v := r.values(m)
	if len(v) == 0 {
		return 0, false
	}
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2, true
}

// speedup is how many times as fast as the reference a row is.
func (r row) speedup(reference row, m measure) string {
	ours, _ := r.median(m)
	theirs, _ := reference.median(m)
	return fmt.Sprintf("%.2f×", theirs/ours)
}

// references are the rows that ratios are taken to. Of the SQL peers, only the faster is one.
func (res result) references() []row {
	var faster row
	best := math.Inf(1)
	for _, r := range res.Rows {
		if v, _ := r.median(wallTime); r.SQLPeer && v < best {
			faster, best = r, v
		}
	}
	return slices.DeleteFunc(slices.Clone(res.Rows), func(r row) bool { return !r.Reference || r.SQLPeer && r.Side != faster.Side })
}

func (res result) hasBaseline() bool {
	return slices.ContainsFunc(res.Rows, func(r row) bool { return r.Baseline })
}

// againstBaseline is a row's speedup over its twin, or empty if it has none.
func (res result) againstBaseline(r row) string {
	for _, twin := range res.Rows {
		if twin.Side == baselineName(r.Side) {
			return r.speedup(twin, res.Columns[0])
		}
	}
	return ""
}

// costOf is empty if the side to divide by was not run. A twin is divided by that side's twin, if it
// has one, so that each checkout is set against itself.
func (res result) costOf(r row) string {
	find := func(side string) int { return slices.IndexFunc(res.Rows, func(r row) bool { return r.Side == side }) }
	unit := find(res.Cost.Side)
	if twin := find(baselineName(res.Cost.Side)); r.Baseline && twin >= 0 {
		unit = twin
	}
	if unit < 0 {
		return ""
	}
	return res.Rows[unit].speedup(r, res.Cost.Measure)
}

func (res result) heading() string {
	if res.Scale != 1 {
		return fmt.Sprintf("%s: %s (at scale %g)", res.Job, res.Title, res.Scale)
	}
	return res.Job + ": " + res.Title
}

func (res result) markdown() string {
	var b strings.Builder
	line := func(cells []string) { fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | ")) }
	fmt.Fprintf(&b, "### %s\n\n", res.heading())
	if len(res.Rows) > 0 {
		header := []string{"Side", "Threads", string(res.Columns[0]), "Range of " + strconv.Itoa(len(res.Rows[0].Samples))}
		for _, m := range res.Columns[1:] {
			header = append(header, string(m))
		}
		if res.Cost.Side != "" {
			header = append(header, fmt.Sprintf("%s over that of %s", res.Cost.Measure, res.Cost.Side))
		}
		for _, reference := range res.references() {
			name := reference.Side
			if reference.SQLPeer {
				name = "the faster peer, " + name
			}
			header = append(header, "Speed against "+name)
		}
		if res.hasBaseline() {
			header = append(header, "Speed against the baseline")
		}
		line(header)
		line(append([]string{"---"}, slices.Repeat([]string{"--:"}, len(header)-1)...))
	}
	for _, r := range res.Rows {
		line(res.cells(r))
	}
	for _, note := range res.Notes {
		fmt.Fprintf(&b, "\n%s\n", note)
	}
	return b.String()
}

func (res result) cells(r row) []string {
	cells := []string{r.Side, strconv.Itoa(r.Threads)}
	for i, m := range res.Columns {
		cell := ""
		if v, ok := r.median(m); ok {
			cell = m.format(v)
		}
		cells = append(cells, cell)
		if v := r.values(m); i == 0 {
			cells = append(cells, m.format(v[0])+" to "+m.format(v[len(v)-1]))
		}
	}
	if res.Cost.Side != "" {
		cells = append(cells, res.costOf(r))
	}
	passed := false // of two references, only the later gets a ratio
	for _, reference := range res.references() {
		cell := ""
		if passed = passed || r.Side == reference.Side || r.SQLPeer && reference.SQLPeer; !passed {
			cell = r.speedup(reference, res.Columns[0])
		}
		cells = append(cells, cell)
	}
	if res.hasBaseline() {
		cells = append(cells, res.againstBaseline(r))
	}
	return cells
}

func machine() string {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo")
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); found != nil {
		processor = string(found[1])
	}
	return fmt.Sprintf("%s, %s, %s, %s", processor, plural(runtime.NumCPU(), "core"), runtime.GOOS, runtime.Version())
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
