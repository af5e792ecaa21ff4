package table

import (
	"io"
	"os"

	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/table/internal/stream"
	"github.com/tungsort/tungsort/unsafesort"
)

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

// startOutput begins the writing phase, once all inputs are open. first supplies the byte order mark. If progress.Done
// is nil, it counts the bytes written.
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
