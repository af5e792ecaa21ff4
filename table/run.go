package table

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/instant"
	"github.com/tungsort/tungsort/table/internal/stream"
)

// Run does the job. A Join takes two inputs, and the other verbs read any number as one table. Once Run has
// returned, nothing of the job is left running, but for a call on a pipe or a terminal that was abandoned.
func (j Job) Run(ctx context.Context, inputs []Input, output Output, opts Options) (Result, error) {
	noFormat := firstBroken(rule{slices.Contains(opts.Formats, nil), "one of the formats is nil"})
	if err := cmp.Or(j.check(inputs, output), noFormat, errs.Cause(ctx)); err != nil {
		return Result{}, err
	}
	r := newRun(ctx, j, inputs, output, opts)
	defer r.close()
	err := r.do()
	for _, s := range r.sources {
		r.result.RowBytes += s.rowBytes.Load()
	}
	if err != nil {
		r.result.Warnings = r.log.WarningsBefore(err)
		return r.result, err
	}
	r.result.Warnings = r.log.Warnings()
	return r.result, nil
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

	files     []fs.FileInfo  // for each input; nil for a reader that is no file
	styles    []stream.Style // for each input of text that has been opened
	inputSize int64
	bytesRead atomic.Int64
	sources   []*source
	closers   []func()

	out *stream.Output // nil unless the job writes one stream of rows
}

// A verb is a job that has been checked as far as that can be done without its inputs.
type verb interface {
	do() error
}

const defaultMemory = 256 << 20

func newRun(ctx context.Context, j Job, inputs []Input, output Output, opts Options) *run {
	r := &run{Job: j, opts: opts, ctx: ctx, inputs: slices.Clone(inputs), output: output, formats: slices.Concat(opts.Formats, textFormats)}
	r.styles = make([]stream.Style, len(inputs))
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
	if sorter.Memory >= leastToShare {
		sorter.Memory -= r.splits.memory
		if j.Verb == Join { // The left input's splits stay resident, as garbage, while the right one's are read.
			sorter.Memory -= r.splits.memory
		}
	}
	r.splits.size = cmp.Or(opts.splitSize, r.splits.size)
	return r
}

// leastToShare is the smallest budget out of which the splits' memory comes. Below it, the sorter needs it all.
const leastToShare = 8 << 20

// jobsPerPool is how many jobs a shared pool is taken to serve, when buffers are sized.
const jobsPerPool = 16

// onPanic returns the function to defer, which turns a panic into an error. With a format of the caller's, that is
// taken to be the cause.
func (r *run) onPanic() func(*error) {
	if len(r.opts.Formats) > 0 {
		return errs.Recover
	}
	return errs.Contain
}

func (r *run) do() (err error) {
	defer r.onPanic()(&err)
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
		defer errs.Blame()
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

// inputThatIs returns the index of the input that is a file, or -1.
func (r *run) inputThatIs(file fs.FileInfo) int {
	return slices.IndexFunc(r.files, func(in fs.FileInfo) bool { return os.SameFile(in, file) })
}

func (r *run) isInput(file fs.FileInfo) bool { return r.inputThatIs(file) >= 0 }
