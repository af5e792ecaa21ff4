package table

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/fileset"
	"github.com/tungsort/tungsort/table/internal/slot"
	"github.com/tungsort/tungsort/table/internal/stream"
)

// outputFiles are the output of a Split, or of a job with numbered files. They are written in series: one for each
// key or partition of a Split, and otherwise just one. A series is one file unless they are numbered.
type outputFiles struct {
	*run
	pattern fileset.Pattern
	set     *fileset.Set
	source  *source
	encoder Encoder

	parts  [][]byte // of the series' names
	number int      // of its next file

	// These are about the current file.
	rows int64
	size int64 // as stored, when it was last measured
	step int64 // how many more bytes of rows it takes before it is measured again

	err error
}

func (j *Job) numbersFiles() bool { return j.FileRows > 0 || j.FileSize > 0 }

func (j *Job) writesFiles() bool { return j.Verb == Split || j.numbersFiles() }

// checkPattern finds what is wrong with the name of a job's files.
func (j *Job) checkPattern(name string) error {
	pattern, parts := fileset.ParsePattern(name), 0
	if j.Partitions > 0 {
		parts++
	} else if j.Verb == Split {
		parts += len(j.Keys)
	}
	if j.numbersFiles() {
		parts++
	}
	return firstBroken(
		rule{pattern.Holes() == 0, "split, --file-rows and --file-size need -o with {} where the files' names differ, as in -o 'out/{}.csv'"},
		rule{pattern.Holes() > 1 && pattern.Holes() != parts, "-o takes one {}, or one for each -k of a split without -p, and then one for a file's number"},
		rule{!pattern.EndsInFile(), "-o " + name + " names directories: add a name for the file in each"},
	)
}

func (r *run) createFiles() (err error) {
	if err := r.shareDisk(); err != nil {
		return err
	}
	f := &outputFiles{run: r, pattern: fileset.ParsePattern(r.output.Name)}
	if f.set, err = fileset.New(r.ctx, f.pattern, r.outputOptions(), r.sideOptions()); err != nil {
		return err
	}
	r.atEnd(f.set.Close)
	r.outFiles, r.out = f, f.set.Output()
	return nil
}

// startSeries starts the first file whose name is made of some parts.
func (f *outputFiles) startSeries(parts ...[]byte) error {
	f.parts = f.parts[:0]
	for _, part := range parts {
		f.parts = append(f.parts, append([]byte(nil), part...))
	}
	if err := f.finishFile(); err != nil {
		return err
	}
	f.number = 0
	return f.startFile()
}

func (f *outputFiles) startFile() (err error) {
	parts := f.parts
	if f.numbersFiles() {
		parts = append(parts, fmt.Appendf(nil, "%05d", f.number))
	}
	var style *stream.Style
	if f.Force {
		style = f.styleOf(f.pattern.NameOf(parts))
	}
	if err := f.set.Next(style, f.newWriter(f.source, f.encoder, style), parts); err != nil {
		return err
	}
	f.number++
	f.rows, f.size = 0, 0
	if f.FileSize > 0 && isText(f.outputFormat) { // which finds the size of the header
		f.size, err = f.set.Measure()
	}
	f.step = nextStep(f.storage(), f.FileSize, f.size, 0)
	return err
}

// putRow starts the next numbered file if the current one is full.
func (f *outputFiles) putRow(row []byte) error {
	full, err := f.isFull(int64(len(row)))
	if full && err == nil {
		if err = f.finishFile(); err == nil {
			err = f.startFile()
		}
	}
	if err != nil {
		return err
	}
	f.rows++
	f.step -= int64(len(row))
	f.out.Put(row)
	return f.out.Err()
}

// inSlots makes the rows that Put takes.
func inSlots(format formatter) formatter {
	return func(dst, key, value []byte) ([]byte, error) {
		dst, start := slot.Open(dst)
		dst, err := format(dst, key, value)
		if err != nil {
			return nil, err
		}
		return slot.Close(dst, start), nil
	}
}

// Put implements sink, for rows in slots.
func (f *outputFiles) Put(slots []byte) {
	for len(slots) > 0 && f.err == nil {
		var row []byte
		row, slots = slot.Cut(slots)
		f.err = f.putRow(row)
	}
}

func (f *outputFiles) Err() error { return f.err }

// publish gives all files their names.
func (f *outputFiles) publish() error {
	if err := f.finishFile(); err != nil {
		return err
	}
	f.begin(Phase{Name: "committing", Done: func() int64 { return 0 }})
	terms := fileset.Terms{Replace: f.Force, IsExempt: f.isExempt}
	if !f.Beside {
		terms.Stray = f.noteStray
	}
	return f.set.Commit(f.ctx, terms)
}

var endsInFileNumber = regexp.MustCompile(`(^|\D)\d{5}$`)

// isExempt lets an input fit the pattern, unless it has the name of a numbered file.
func (f *outputFiles) isExempt(stem string, file fs.FileInfo) bool {
	return f.isInput(file) && (!f.numbersFiles() || !endsInFileNumber.MatchString(stem))
}

func (f *outputFiles) noteStray(name string) error {
	if file, err := os.Stat(name); err == nil && f.isInput(file) {
		return f.log.Notef(diag.OtherFiles, diag.Place{Name: name}, "the input fits the pattern and would not be replaced, so its rows "+
			"would be there twice; choose another pattern, or pass --beside")
	}
	return f.log.Notef(diag.OtherFiles, diag.Place{Name: name}, "the file fits the pattern and would not be replaced, so two runs could be "+
		"read as one; remove it, or choose another pattern, or pass --beside")
}
