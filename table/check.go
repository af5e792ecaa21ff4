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
	if !slices.Contains([]Verb{Sort, Uniq, Reduce, Join, Split, Shuffle, Convert}, j.Verb) {
		return diag.Jobf("unknown verb %q: use sort, uniq, reduce, join, split, shuffle or convert", j.Verb)
	}
	if j.SkipLast != nil && (*j.SkipLast < 0 || *j.SkipLast > rows.MaxSkipLast) {
		return diag.Jobf("--skip-last takes a number from 0 to %d", rows.MaxSkipLast)
	}
	if j.Partitions < 0 || j.Partitions > partfile.MaxPartitions {
		return diag.Jobf("--partitions takes a number from 1 to %d", partfile.MaxPartitions)
	}
	if err := cmp.Or(j.checkVerb(), j.checkReading(), j.checkEnds(inputs, output)); err != nil || !j.writesFiles() {
		return err
	}
	return j.checkPattern(output.Name)
}

func (j *Job) checkVerb() error {
	keeps := j.Keep != Aggregate{}
	return firstBroken(
		rule{j.Verb != Sort && (j.Reverse || j.Unique || keeps || j.Limit != nil || len(j.Per) > 0 || j.Merge || j.Check || j.Curve != ""),
			"--reverse, --unique, --keep, --limit, --per, --merge, --check and --curve are for sort"},
		rule{j.Verb != Uniq && j.Repeated, "--repeated is for uniq"},
		rule{j.Verb != Reduce && (len(j.Aggregates) > 0 || j.Total), "aggregates and --total are for reduce"},
		rule{j.Verb != Join && (j.Kind != InnerJoin || len(j.RightKeys) > 0 || j.RightFormat != "" || j.RightEncoding != ""),
			"a kind, --right-key, --right-format and --right-encoding are for join"},
		rule{j.Verb != Split && j.Verb != Shuffle && j.Partitions > 0, "--partitions is for split and shuffle"},
		rule{j.FileRows < 0 || j.FileSize < 0, "--file-rows and --file-size cannot be negative"},
		rule{(j.Verb == Shuffle || j.Check) && j.numbersFiles(), "shuffle and --check have no use for --file-rows or --file-size"},
		rule{!j.writesFiles() && j.Verb != Shuffle && j.Force, "--force is for split, shuffle, --file-rows and --file-size"},
		rule{!j.writesFiles() && j.Beside, "--beside is for split, --file-rows and --file-size"},
		rule{(j.Verb == Shuffle || j.Check) && (j.To != "" || len(j.Types) > 0 || j.Compression != "" || j.RowGroupSize != 0),
			"shuffle and --check have no use for --to, --type, --compression or --row-group-size"},
		rule{j.Verb == Convert && len(j.Keys) > 0, "convert keeps the rows' order, so it has no use for -k: use --type, or sort"},

		rule{j.Curve != "" && j.Curve != Hilbert, "the only --curve is hilbert"},
		rule{j.Curve != "" && (len(j.Keys) == 0 || len(j.Keys) > maxCurveKeys), "--curve takes from 1 to 16 columns, each with -k"},
		rule{j.Curve != "" && (j.Merge || j.Check), "a curve depends on all the rows, so --curve cannot go with --merge or --check"},
		rule{j.RowGroupSize < 0, "--row-group-size cannot be negative"},

		rule{keeps && !j.Unique, "--keep needs -u"},
		rule{j.Limit != nil && *j.Limit < 0, "--limit cannot be negative"},
		rule{len(j.Per) > 0 && j.Limit == nil, "--per needs --limit"},
		rule{len(j.Per) > 0 && j.Curve != "", "a curve mixes its keys, so --curve cannot go with --per"},
		rule{j.Total && len(j.Keys) > 0, "--total writes one row for the whole input, so it has no use for -k"},
		rule{j.Total && len(j.Aggregates) == 0, "--total needs --count, --sum or another result"},
		rule{j.Verb == Join && len(j.Keys) == 0, "join needs -k COL"},
		rule{!slices.Contains([]JoinKind{InnerJoin, LeftJoin, FullJoin, AntiJoin, SemiJoin}, j.Kind), `a join's kind is "", "left", "full", "anti" or "semi"`},
		rule{len(j.RightKeys) > 0 && len(j.RightKeys) != len(j.Keys), "give --right-key once for each -k, or not at all"},
		rule{j.Verb == Split && len(j.Keys) == 0 && j.Partitions == 0 && !j.numbersFiles(), "split needs -k COL, -p N, --file-rows N or --file-size SIZE"},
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
		rule{(j.writesFiles() || j.Verb == Shuffle) && output.Writer != nil, "split, shuffle, --file-rows and --file-size write files, so their output is a name alone"},
		rule{!j.Check && !j.writesFiles() && !hasOutput, "the job has no output"},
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
