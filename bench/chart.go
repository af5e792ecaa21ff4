package main

import (
	"html/template"
	"slices"
	"strings"
)

// A chart shows one measure of some groups of jobs, as a bar per side.
type chart struct {
	file, title string
	measure     measure
	groups      []string
}

// mainJobs are the command's jobs that its speed is judged by.
var mainJobs = []string{"S1", "S2", "C1", "T1", "T2", "T3", "T4", "T5", "J1"}

var charts = []chart{
	{"speed.svg", "Time beside DuckDB and ClickHouse", wallTime, mainJobs},
	{"memory.svg", "Peak memory of whole processes", peakRSS, mainJobs},
	{"shuffle.svg", "Time beside Spark", wallTime, []string{"W1", "W2", "W3", "W4", "W5"}},
	{"shapes.svg", "Time on other kinds of tables", wallTime, []string{"shapes"}},
	{"library.svg", "Time beside other ways to sort in Go", wallTime, []string{"library", "base", "radix"}},
	{"writers.svg", "Time of the four shuffle writers", wallTime, []string{"writers"}},
	{"service.svg", "Request latency at p99.9", p999, []string{"service"}},
	{"workers.svg", "Time by workers", wallTime, []string{"workers"}},
}

// A drawing is a chart in pixels.
type drawing struct {
	Title    string
	Legend   string
	Height   int
	Headings []label
	Bars     []bar
}

type label struct {
	Y    int
	Text string
}

type bar struct {
	label
	Width        float64
	Value, Ratio string
	Ours         bool
}

// layOut draws all bars to one scale, from zero. A ratio is to the job's first reference. The
// baseline's sides are left to the tables.
func (c chart) layOut(results []result) drawing {
	const longestBar, lineHeight, gap = 400, 17, 9
	d := drawing{Title: c.title, Legend: "shorter is better", Height: 40}
	longest := 0.0
	for _, res := range results {
		if len(res.Rows) == 0 || !slices.ContainsFunc(c.groups, func(group string) bool { return inGroup(res.Job, group) }) {
			continue
		}
		d.Headings = append(d.Headings, label{d.Height + gap, res.heading()})
		d.Height += gap + lineHeight
		references := res.references()
		for _, r := range res.Rows {
			if r.Baseline {
				continue
			}
			value, _ := r.median(c.measure)
			b := bar{label: label{d.Height, r.Side}, Width: value, Value: c.measure.format(value), Ours: strings.HasPrefix(r.Side, "tungsort")}
			if c.measure == wallTime && !r.Reference && len(references) > 0 {
				b.Ratio = r.speedup(references[0], c.measure)
				d.Legend = "shorter is better; × is speed against the first bar"
				if references[0].SQLPeer {
					d.Legend = "shorter is better; × is speed against the faster database"
				}
			}
			d.Bars, longest = append(d.Bars, b), max(longest, value)
			d.Height += lineHeight
		}
	}
	for i := range d.Bars {
		d.Bars[i].Width *= longestBar / longest
	}
	d.Height += 2 * gap
	return d
}

var svgTemplate = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{{.Height}}" viewBox="0 0 760 {{.Height}}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">
<title>{{.Title}}</title>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text x="16" y="28" font-size="17" font-weight="bold">{{.Title}}<tspan dx="10" font-size="12" font-weight="normal" fill="#59636e">{{.Legend}}</tspan></text>
{{- range .Headings}}
<text x="16" y="{{.Y}}" dy="11" font-weight="bold">{{.Text}}</text>
{{- end}}
{{- range .Bars}}
<g transform="translate(200 {{.Y}})">
<text x="-8" y="11" text-anchor="end">{{.Text}}</text>
<rect width="{{printf "%.1f" .Width}}" height="14" fill="{{if .Ours}}#0969da{{else}}#afb8c1{{end}}"/>
<text x="{{printf "%.1f" .Width}}" dx="6" y="11">{{.Value}}{{with .Ratio}}<tspan dx="8" font-weight="bold" fill="#0969da">{{.}}</tspan>{{end}}</text>
</g>
{{- end}}
</svg>
`))
