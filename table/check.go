package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
)

// A rule is something that can be wrong with a job, and what to say then.
type rule struct {
	broken  bool
	message string
}

func firstBroken(rules ...rule) error {
	for _, r := range rules {
		if r.broken {
			return diag.Jobf("%s", r.message)
		}
	}
	return nil
}

// check finds what is wrong with a job's options, and with the number and the kind of its inputs and output.
func (j *Job) check(inputs []Input, output Output) error {
	if !slices.Contains([]Verb{Sort, Reduce, Join, Split, Shuffle, Convert}, j.Verb) {
		return diag.Jobf("unknown verb %q: use sort, reduce, join, split, shuffle or convert", j.Verb)
	}
	if j.SkipLast != nil && (*j.SkipLast < 0 || *j.SkipLast > rows.MaxSkipLast) {
		return diag.Jobf("--skip-last takes a number from 0 to %d", rows.MaxSkipLast)
	}
	if j.Partitions < 0 || j.Partitions > partfile.MaxPartitions {
		return diag.Jobf("--partitions takes a number from 1 to %d", partfile.MaxPartitions)
	}
	return cmp.Or(j.checkVerb(), j.checkReading(), j.checkEnds(inputs, output))
}

func (j *Job) checkVerb() error {
	keeps, makesFiles := j.Keep != Aggregate{}, j.Verb == Split || j.Verb == Shuffle
	return firstBroken(
		rule{j.Verb != Sort && (j.Reverse || j.Unique || keeps || j.Limit != nil || j.Merge || j.Check || j.Curve != ""),
			"--reverse, --unique, --keep, --limit, --merge, --check and --curve are for sort"},
		rule{j.Verb != Reduce && (len(j.Aggregates) > 0 || j.Total), "aggregates and --total are for reduce"},
		rule{j.Verb != Join && (j.Kind != InnerJoin || len(j.RightKeys) > 0 || j.RightFormat != "" || j.RightEncoding != ""),
			"a kind, --right-key, --right-format and --right-encoding are for join"},
		rule{!makesFiles && (j.Partitions > 0 || j.Force), "--partitions and --force are for split and shuffle"},
		rule{j.Verb != Split && j.Beside, "--beside is for split"},
		rule{(j.Verb == Shuffle || j.Check) && (j.To != "" || len(j.Types) > 0 || j.Compression != "" || j.RowGroupSize != 0),
			"shuffle and --check have no use for --to, --type, --compression or --row-group-size"},
		rule{j.Verb == Convert && len(j.Keys) > 0, "convert keeps the rows' order, so it has no use for -k: use --type, or sort"},

		rule{j.Curve != "" && j.Curve != Hilbert, "the only --curve is hilbert"},
		rule{j.Curve != "" && (len(j.Keys) == 0 || len(j.Keys) > maxCurveKeys), "--curve takes from 1 to 16 columns, each with -k"},
		rule{j.Curve != "" && (j.Merge || j.Check), "a curve depends on all the rows, so --curve cannot go with --merge or --check"},
		rule{j.RowGroupSize < 0, "--row-group-size cannot be negative"},

		rule{keeps && !j.Unique, "--keep needs -u"},
		rule{j.Limit != nil && *j.Limit < 0, "--limit cannot be negative"},
		rule{j.Total && len(j.Keys) > 0, "--total writes one row for the whole input, so it has no use for -k"},
		rule{j.Total && len(j.Aggregates) == 0, "--total needs --count, --sum, --mean, --min or --max"},
		rule{j.Verb == Join && len(j.Keys) == 0, "join needs -k COL"},
		rule{!slices.Contains([]JoinKind{InnerJoin, LeftJoin, FullJoin, AntiJoin}, j.Kind), `a join's kind is "", "left", "full" or "anti"`},
		rule{len(j.RightKeys) > 0 && len(j.RightKeys) != len(j.Keys), "give --right-key once for each -k, or not at all"},
		rule{j.Verb == Split && len(j.Keys) == 0 && j.Partitions == 0, "split needs -k COL, -p N or both"},
	)
}

func (j *Job) checkReading() error {
	return firstBroken(
		rule{len(j.Delimiter) > 1 || strings.ContainsAny(j.Delimiter, "\r\n\x00"), "--delimiter takes one character of one byte"},
		rule{j.Blanks && j.Delimiter != "" && j.Delimiter != " ", "--blanks and --delimiter both say how fields are separated: choose one"},
		rule{strings.ContainsAny(j.Comment, "\r\n"), "--comment takes the start of a line, such as #"},
		rule{j.NoHeader && (j.Header || j.RowNames), "--no-header contradicts --header and --row-names"},
	)
}

func (j *Job) checkEnds(inputs []Input, output Output) error {
	hasOutput := output.Name != "" || output.Writer != nil
	return firstBroken(
		rule{len(inputs) == 0, "the job has no input"},
		rule{slices.ContainsFunc(inputs, func(in Input) bool { return in.Name == "" && in.Reader == nil }), "an input has no name"},
		rule{j.Verb == Join && len(inputs) != 2, "join takes two inputs, the left and the right one"},
		rule{j.Check && (hasOutput || j.Limit != nil || j.Merge), "--check writes no rows, so it has no use for -o, --limit or --merge"},
		rule{j.Verb == Shuffle && (output.Name == "" || j.Partitions == 0), "shuffle needs both -o PREFIX and -p N"},
		rule{(j.Verb == Split || j.Verb == Shuffle) && output.Writer != nil, "split and shuffle write files, so their output is a name alone"},
		rule{!j.Check && j.Verb != Split && !hasOutput, "the job has no output"},
	)
}

// checkText finds what is wrong with reading columns as text, without opening an input.
func checkText(format rows.Format, o *rows.Options, columns []Field) error {
	switch {
	case format == rows.JSONL && (o.Delimiter != 0 || o.Blanks || o.Trim || o.RowNames || o.Header):
		return diag.Jobf("jsonl has no use for --delimiter, --blanks, --trim, --header or --row-names")
	case o.Delimiter == '"' && (format == rows.CSV || format == ""):
		return diag.Jobf("a csv's delimiter cannot be its quote")
	}
	for _, c := range columns {
		switch {
		case format == rows.Lines && c.Position == 0 && !o.Header:
			return diag.Jobf("lines have no header to find %q in: give a position, or --format csv, tsv or jsonl", c.Name)
		case format == rows.Lines && c.Position > 1 && o.Delimiter == 0 && !o.Blanks:
			return diag.Jobf("a line is one field, so it has no column %d: give --delimiter or --blanks, or --format csv or tsv", c.Position)
		case format != rows.JSONL && o.NoHeader && c.Position == 0:
			return diag.Jobf("with --no-header there is no column called %q: give its position", c.Name)
		}
	}
	return nil
}
