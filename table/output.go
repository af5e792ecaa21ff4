package table

import (
	"io"
	"os"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/table/internal/scratch"
	"github.com/tungsort/tungsort/table/internal/stream"
	"github.com/tungsort/tungsort/unsafesort"
)

// outputOptions gives the compressors a little more memory than the splits had: 9 MiB from a budget of 64 MiB. With
// more, the heap reaches the command's limit and the garbage collector runs without pause.
func (r *run) outputOptions() stream.OutputOptions {
	sorter := r.opts.Sorter
	return stream.OutputOptions{
		Sync: sorter.Sync, Overlap: sorter.Workers != 1, Workers: sorter.Workers, CompressionMemory: r.splits.memory * 9 / 8,
		KnownFormat: r.formats.ofFile(r.output.Name) != nil,
	}
}

func (r *run) writeOptions() WriteOptions {
	sorter := r.opts.Sorter
	return WriteOptions{
		Compression: r.Compression, RowGroupSize: r.RowGroupSize, Order: r.sortedBy, Memory: r.budget.offered(), Workers: sorter.Workers,
		NewScratch: func() Scratch { return scratch.New(r.ctx, sorter) },
	}
}

func (r *run) createOutput() (err error) {
	if r.writesFiles() {
		return r.createFiles()
	}
	if r.out, err = stream.Create(r.ctx, r.output.Name, r.output.Writer, r.outputOptions()); err != nil {
		return err
	}
	r.atEnd(r.out.Close)
	return nil
}

// startOutput begins the writing phase, once all inputs are open. first supplies the byte order mark. If progress.Done
// is nil, it counts the bytes written.
func (r *run) startOutput(first *source, encoder Encoder, progress Phase) error {
	progress.Name, progress.Streams = "writing", !r.out.OnDisk()
	if progress.Done == nil {
		progress.Done = r.out.BytesWritten
	}
	r.begin(progress)
	if f := r.outFiles; f != nil {
		f.source, f.encoder = first, encoder
		return f.startSeries()
	}
	var style *stream.Style
	if _, inPlace := r.out.WrittenInPlace(); r.out.OnDisk() && !inPlace {
		style = r.styleOf(r.output.Name)
	}
	return r.out.Start(style, r.newWriter(first, encoder, style))
}

// putRow writes one whole row, after startOutput.
func (r *run) putRow(row []byte) error {
	if r.outFiles != nil {
		return r.outFiles.putRow(row)
	}
	r.out.Put(row)
	return r.out.Err()
}

// writeAll starts the output, and writes the row that a formatter makes of each record, converted if the job asks
// for that. keys are as for convert.
func (r *run) writeAll(first *source, encoder Encoder, keys []column.Column, all records, newFormatter func() formatter) (err error) {
	if r.converts {
		if encoder, newFormatter, err = r.convert(first, encoder, keys, all, newFormatter); err != nil {
			return err
		}
	}
	if err := r.startOutput(first, encoder, Phase{}); err != nil {
		return err
	}
	return r.writeRows(all, newFormatter)
}

// styleOf returns that of the input of text which an output of some name would replace, or nil.
func (r *run) styleOf(name string) *stream.Style {
	file, err := os.Stat(name)
	if i := r.inputThatIs(file); err == nil && i >= 0 && r.sources[0].text != nil && isText(r.outputFormat) {
		return &r.styles[i]
	}
	return nil
}

// newWriter adds no byte order mark to an output with a style, which has that style's.
func (r *run) newWriter(first *source, encoder Encoder, style *stream.Style) func(io.Writer) (io.WriteCloser, error) {
	var mark []byte
	if style == nil && isText(r.outputFormat) {
		mark = r.mark(first)
	}
	opts := r.writeOptions()
	return func(w io.Writer) (io.WriteCloser, error) {
		if _, err := w.Write(mark); err != nil {
			return nil, err
		}
		return encoder.NewWriter(w, opts)
	}
}

// mark returns the byte order mark that the job has to write, if any.
func (r *run) mark(first *source) []byte {
	if r.KeepBOM && first.text != nil && first.text.Marked {
		return []byte(rows.Mark)
	}
	return nil
}

// commit finishes the output, and sets the job's statistics.
func (r *run) commit(stats unsafesort.Stats) error {
	commit := r.out.Commit
	if r.outFiles != nil {
		commit = r.outFiles.publish
	}
	err := commit()
	r.result.Stats = stats
	r.result.Stats.BytesOut = r.out.BytesWritten()
	return err
}
