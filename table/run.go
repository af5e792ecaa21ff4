package table

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/instant"
	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/table/internal/stream"
	"github.com/tungsort/tungsort/unsafesort"
)

// Run does the job. A Join takes two inputs, and the other verbs read any number as one table. Once Run has
// returned, nothing of the job is left running, but for a call on a pipe or a terminal that was abandoned.
func (j Job) Run(ctx context.Context, inputs []Input, output Output, opts Options) (Result, error) {
	if err := cmp.Or(j.check(inputs, output), errs.Cause(ctx)); err != nil {
		return Result{}, err
	}
	r := newRun(ctx, j, inputs, output, opts)
	defer r.close()
	err := r.do()
	for _, s := range r.sources {
		r.result.RowBytes += s.rowBytes.Load()
	}
	r.result.Warnings = r.log.Warnings()
	return r.result, err
}

// A run is the set-up that all verbs share.
type run struct {
	Job
	opts     Options
	ctx      context.Context
	inputs   []Input
	output   Output
	formats  formats
	notation column.Notation
	log      diag.Log
	splits   splitPlan
	result   Result

	files     []fs.FileInfo // for each input; nil for a reader that is no file
	inputSize int64
	bytesRead atomic.Int64
	sources   []*source
	closers   []func()

	out      *stream.Output // nil unless the job writes one stream of rows
	replaced fs.FileInfo    // the file that out takes the place of, if any
	style    *stream.Style  // of that file, if it is an input
}

// A verb is a job that has been checked as far as that can be done without its inputs.
type verb interface {
	do() error
}

const defaultMemory = 256 << 20

func newRun(ctx context.Context, j Job, inputs []Input, output Output, opts Options) *run {
	r := &run{Job: j, opts: opts, ctx: ctx, inputs: slices.Clone(inputs), output: output, formats: slices.Concat(opts.Formats, textFormats)}
	r.log.Lenient = j.Lenient
	r.notation = column.Notation{DecimalComma: j.DecimalComma, Thousands: j.Thousands, Times: instant.NewParser(j.TimeFormats), Missing: j.Missing}
	for i := range r.inputs {
		r.inputs[i].Name = cmp.Or(r.inputs[i].Name, fmt.Sprint("input ", i+1))
	}
	sorter := &r.opts.Sorter
	sorter.Partitions, sorter.ReadOnce = j.Partitions, true
	sorter.Workers = cmp.Or(sorter.Workers, runtime.GOMAXPROCS(0))
	share := sorter.Memory
	switch {
	case share == 0 && sorter.Pool == nil:
		share, sorter.Memory = defaultMemory, defaultMemory
	case share == 0:
		share = sorter.Pool.Stats().Limit / jobsPerPool
	}
	r.splits = planSplits(share, sorter.Workers)
	r.splits.size = cmp.Or(opts.splitSize, r.splits.size)
	return r
}

// jobsPerPool is how many jobs a shared pool is taken to serve, when buffers are sized.
const jobsPerPool = 16

func (r *run) do() error {
	plan := map[Verb]func(*run) (verb, error){Sort: planSort, Reduce: planReduce, Join: planJoin, Split: planSplit, Shuffle: planShuffle}[r.Verb]
	v, err := plan(r)
	if err != nil {
		return err
	}
	if r.inputSize, err = r.statInputs(); err != nil {
		return err
	}
	if err := r.reserve(r.splits.memory); err != nil {
		return err
	}
	if r.Verb != Split && r.Verb != Shuffle && !r.Check {
		if err := r.createOutput(); err != nil {
			return err
		}
	}
	r.begin(Phase{Name: "reading", Total: r.inputSize, Done: r.bytesRead.Load})
	return v.do()
}

// atEnd has f called when the job ends, before all that was passed earlier.
func (r *run) atEnd(f func()) { r.closers = append(r.closers, f) }

func (r *run) close() {
	for _, f := range r.closers {
		defer f()
	}
}

func (r *run) begin(phase Phase) {
	if r.opts.Progress != nil {
		r.opts.Progress(phase)
	}
}

// reserve counts buffers on the Go heap in a shared pool, if there is one.
func (r *run) reserve(bytes int64) error {
	if r.opts.Sorter.Pool == nil {
		return nil
	}
	account, err := r.opts.Sorter.Pool.Open(r.ctx, pagealloc.AccountOptions{Min: bytes})
	if err == nil {
		r.atEnd(account.Close)
	}
	return err
}

// statInputs checks that the inputs exist. It returns their size as stored, or 0 if some have none yet.
func (r *run) statInputs() (size int64, err error) {
	r.files = make([]fs.FileInfo, len(r.inputs))
	known := true
	for i, in := range r.inputs {
		if file, isFile := in.Reader.(*os.File); isFile {
			r.files[i], err = file.Stat()
		} else if in.Reader == nil {
			r.files[i], err = os.Stat(in.Name)
		}
		switch info := r.files[i]; {
		case err != nil:
			return 0, err
		case info != nil && info.IsDir():
			return 0, diag.Inputf("%s is a directory", in.Name)
		case info != nil && info.Mode().IsRegular():
			size += info.Size()
		default:
			known = false
		}
	}
	if !known {
		return 0, nil
	}
	return size, nil
}

func (r *run) isInput(file fs.FileInfo) bool {
	return slices.ContainsFunc(r.files, func(in fs.FileInfo) bool { return os.SameFile(in, file) })
}

func (r *run) outputOptions() stream.OutputOptions {
	return stream.OutputOptions{Sync: r.opts.Sorter.Sync, Overlap: r.opts.Sorter.Workers != 1}
}

func (r *run) createOutput() (err error) {
	if r.out, err = stream.Create(r.ctx, r.output.Name, r.output.Writer, r.outputOptions()); err != nil {
		return err
	}
	r.atEnd(r.out.Close)
	if _, inPlace := r.out.WrittenInPlace(); r.out.OnDisk() && !inPlace {
		r.replaced, _ = os.Stat(r.output.Name) // Without a file, nothing is replaced.
	}
	return nil
}

// startOutput follows the opening of all inputs. It takes the table whose byte order mark may be kept, and what is
// known of the progress, which by default counts the bytes written.
func (r *run) startOutput(first *source, encoder Encoder, progress Phase) error {
	progress.Name, progress.Streams = "writing", !r.out.OnDisk()
	if progress.Done == nil {
		progress.Done = r.out.BytesWritten
	}
	r.begin(progress)
	return r.out.Start(r.style, r.newWriter(first, encoder))
}

func (r *run) newWriter(first *source, encoder Encoder) func(io.Writer) (io.WriteCloser, error) {
	return func(w io.Writer) (io.WriteCloser, error) {
		if _, err := w.Write(r.mark(first)); err != nil {
			return nil, err
		}
		return encoder.NewWriter(w)
	}
}

// mark returns the byte order mark that the job has to write, if any. An output with a style has that style's.
func (r *run) mark(first *source) []byte {
	if r.KeepBOM && r.style == nil && first.text != nil && first.text.Marked {
		return []byte(rows.Mark)
	}
	return nil
}

// commit finishes the output, and sets the job's statistics.
func (r *run) commit(stats unsafesort.Stats) error {
	err := r.out.Commit()
	r.result.Stats = stats
	r.result.Stats.BytesOut = r.out.BytesWritten()
	return err
}

func (r *run) newKeySorter(opts unsafesort.KeyOptions) (*unsafesort.KeySorter, error) {
	sorter, err := unsafesort.NewKeySorter(r.ctx, opts)
	if err == nil {
		r.atEnd(func() { sorter.Close() })
	}
	return sorter, err
}

func (r *run) newPartitionSorter() (*unsafesort.Sorter, error) {
	sorter, err := unsafesort.New(r.ctx, r.opts.Sorter)
	if err == nil {
		r.atEnd(func() { sorter.Close() })
	}
	return sorter, err
}

// sideOptions are for a second, small sorter that a job fills while it writes. The splits' memory is free by then.
func (r *run) sideOptions() unsafesort.KeyOptions {
	const least = 2 << 20
	main := r.opts.Sorter
	return unsafesort.KeyOptions{Options: unsafesort.Options{
		Memory: max(r.splits.memory, least), Pool: main.Pool, TempDir: main.TempDir, Disk: main.Disk, Observer: main.Observer, Workers: 1,
	}}
}

// shareDisk makes MaxDisk hold for all the job's sorters together.
func (r *run) shareDisk() (err error) {
	sorter := &r.opts.Sorter
	if sorter.Disk != nil || sorter.MaxDisk == 0 {
		return nil
	}
	shared := spilldisk.Options{Limit: sorter.MaxDisk}
	if sorter.TempDir != "" {
		shared.Dirs = []string{sorter.TempDir}
	}
	sorter.TempDir = ""
	sorter.Disk, err = spilldisk.New(shared)
	return err
}
