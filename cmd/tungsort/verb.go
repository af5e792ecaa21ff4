package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tungsort/tungsort/cmd/tungsort/internal/report"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/parquet"
	"github.com/tungsort/tungsort/unsafesort"
)

// A verb is a command whose flags fill in a job.
type verb struct {
	table.Job
	flagSet
	app       *app
	output    string
	sorter    unsafesort.Options
	wantStats bool
}

const (
	defaultMemory = 256 << 20
	standard      = "-" // names standard input or output
)

// newVerb is followed by the verb's own flags, and then by finish.
func (a *app) newVerb(name table.Verb, cmd *cobra.Command) *verb {
	v := &verb{Job: table.Job{Verb: name}, flagSet: newFlagSet(cmd), app: a}
	v.sorter = unsafesort.Options{Memory: defaultMemory, Codec: partfile.None} // Spills are read once, and soon.
	cmd.RunE = func(cmd *cobra.Command, files []string) error { return v.run(cmd.Context(), files) }
	return v
}

func (v *verb) outputFile() {
	v.flags.StringVarP(&v.output, "output", "o", "", "write to `FILE`, which may be an input (default: standard output)")
}

// What the help says of a verb's key.
const (
	keyAlone = "(repeatable)"
	keyOrRow = "(repeatable; default: the row's bytes)"
)

var (
	formatNames   = []string{"lines", "csv", "tsv", "jsonl", "parquet"}
	encodingNames = []string{"windows-1252", "windows-1251", "macintosh", "shift_jis", "gbk", "euc-kr", "utf-16le", "utf-16be", "utf-32"}
)

// finish declares the flags that all verbs have.
func (v *verb) finish(keyNote string) *cobra.Command {
	if v.Verb != table.Convert {
		v.add("key", "k", "key `COL`[:TYPE][:desc]: a name, a position from 1, or a path. TYPE is num, time, year, month, day, hour, text, fold or natural "+keyNote, appendTo(&v.Keys))
	}
	if v.Verb != table.Shuffle {
		v.writingFlags()
	}
	v.readingFlags()
	v.add("memory", "m", "memory budget `SIZE`, such as 64M or 2GiB (default 256MiB)", sizeInto(&v.sorter.Memory, 1))
	v.add("workers", "", "use at most `N` workers (default: by the number of CPUs)", countInto(&v.sorter.Workers, 0, 1<<16))
	v.spills(v.app, &v.sorter)
	v.add("codec", "", fmt.Sprintf("compression `CODEC`: none, lz4, zstd or snappy (default %s)", v.sorter.Codec),
		func(name string) error { return v.sorter.Codec.UnmarshalText([]byte(name)) }, "none", "lz4", "zstd", "snappy")
	v.flags.BoolVar(&v.sorter.Sync, "sync", false, "make the output survive a power cut")
	v.flags.BoolVar(&v.wantStats, "stats", false, "print the sorter's statistics as JSON on standard error")
	return v.cmd
}

func (v *verb) writingFlags() {
	v.add("file-rows", "", "write numbered files of at most `N` rows, with -o 'out/{}.csv'", countInto(&v.FileRows, 1, math.MaxInt64))
	v.add("file-size", "", "write numbered files of at most `SIZE`, as stored", sizeInto(&v.FileSize, 1))
	v.flags.BoolVar(&v.Force, "force", false, "with {} in -o, replace existing files")
	v.flags.BoolVar(&v.Beside, "beside", false, "with {} in -o, go on where other files fit the pattern")
	v.add("to", "", "convert to `FORMAT`: csv, tsv, jsonl or parquet (default: by the output's extension; else the input's)",
		textInto(&v.To), formatNames[1:]...)
	v.add("type", "", "convert `COL`:num, COL:float, COL:time or COL:text to that type; other text stays text (repeatable)", appendTo(&v.Types))
	v.add("compression", "", "`CODEC` of Parquet: none, snappy, gzip, brotli, zstd or lz4 (default: the input's, or snappy)",
		textInto(&v.Compression), "none", "snappy", "gzip", "brotli", "zstd", "lz4")
	v.add("row-group-size", "", "`SIZE` of Parquet's row groups before compression (default: 1/16 of the budget)", sizeInto(&v.RowGroupSize, 1))
}

func (v *verb) readingFlags() {
	v.add("format", "", "`FORMAT` of the rows: lines, csv, tsv, jsonl or parquet (default: by extension; else lines, or a table if a column is named)",
		textInto(&v.Format), formatNames...)
	v.add("delimiter", "d", "`CHARACTER` between fields, or \\t (default: found in a csv's header)", delimiterInto(&v.Delimiter))
	v.flags.BoolVar(&v.Blanks, "blanks", false, "runs of spaces and tabs separate fields, as in awk")
	v.flags.BoolVar(&v.Trim, "trim", false, "spaces around a field are no part of it")
	v.flags.BoolVar(&v.Header, "header", false, "the first row has the columns' names, whatever it looks like")
	v.flags.BoolVar(&v.NoHeader, "no-header", false, "the first row of a csv or tsv is data")
	v.flags.BoolVar(&v.Ragged, "ragged", false, "rows may have more or fewer fields than the header")
	v.flags.BoolVar(&v.RowNames, "row-names", false, "each row starts with a field that the header lacks, as R writes")
	v.add("comment", "", "lines that start with `PREFIX` are not rows", commentInto(&v.Comment))
	v.add("skip-last", "", "leave out the last `N` rows of each input; 0 says that a last row named Total is data", optionalCountInto(&v.SkipLast))
	v.add("encoding", "", "decode the input from `NAME`", textInto(&v.Encoding), encodingNames...)
	v.flags.BoolVar(&v.KeepBOM, "keep-bom", false, "start the output with a byte order mark if the input has one, for Excel")
	v.flags.BoolVar(&v.DecimalComma, "decimal-comma", false, "numbers are written as 1,5")
	v.flags.BoolVar(&v.Thousands, "thousands", false, "12,500 (or with --decimal-comma, 12.500) is in thousands")
	v.add("time-format", "", "strftime `FORMAT` of times, such as %d/%m/%Y (repeatable)", appendTo(&v.TimeFormats))
	v.add("missing", "", "`TEXT` that stands for an absent value, such as - (repeatable)", appendTo(&v.Missing))
	v.flags.BoolFunc("strict", "refuse ambiguous input; --strict=false warns and goes on (default true)", func(value string) error {
		strict, err := strconv.ParseBool(value)
		v.Lenient = !strict
		return err
	})
}

func (v *verb) run(ctx context.Context, files []string) error {
	a := v.app
	inputs, err := v.inputs(files)
	if err != nil {
		return err
	}
	if v.Merge { // With no sorter, the budget is spent on the Go heap.
		limit := debug.SetMemoryLimit(-1)
		debug.SetMemoryLimit(limit + min(v.sorter.Memory, math.MaxInt64-limit))
		defer debug.SetMemoryLimit(limit)
	}
	began, bar := time.Now(), a.start()
	ctx = sys.WithLockNotice(ctx, func(dir string) {
		if bar.End(); !a.quiet {
			a.say("waiting for another program to release its lock on " + dir)
		}
	})
	result, err := v.Run(ctx, inputs, v.destination(), table.Options{Sorter: v.sorter, Formats: []table.Format{parquet.Format}, Progress: bar.Begin})
	if bar.End(); !a.quiet {
		for _, warning := range result.Warnings {
			a.say("warning: " + warning)
		}
	}
	switch {
	case err != nil:
		return err
	case v.wantStats: // in place of the summary, so that standard error parses as JSON
		return report.StatsJSON(a.stderr, v.Verb, &result)
	case v.Verb == table.Join && !a.quiet && term.IsTerminal(int(a.stderr.Fd())):
		a.say(report.Join(&result))
	case v.Verb == table.Shuffle && !a.quiet:
		fmt.Fprint(a.stderr, report.Shuffle(partfile.PrefixOf(v.output), &result, v.sorter.Codec, time.Since(began)))
	}
	return nil
}

func (v *verb) inputs(files []string) (inputs []table.Input, err error) {
	if len(files) == 0 {
		files = []string{standard}
	}
	if first := slices.Index(files, standard); (v.Merge || v.Verb == table.Join) && slices.Contains(files[first+1:], standard) {
		return nil, errors.New("only one input of a join or a merge can be standard input")
	}
	for _, name := range files {
		in := table.Input{Name: name}
		if name == standard {
			in = table.Input{Name: "standard input", Reader: v.app.stdin}
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}

func (v *verb) destination() table.Output {
	writesRows := v.Verb != table.Split && v.Verb != table.Shuffle && !v.Check && v.FileRows == 0 && v.FileSize == 0
	if writesRows && (v.output == "" || v.output == standard) {
		return table.Output{Writer: v.app.stdout, Text: term.IsTerminal(int(v.app.stdout.Fd()))}
	}
	return table.Output{Name: v.output}
}
