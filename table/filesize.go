package table

import "github.com/tungsort/tungsort/table/internal/diag"

// This file decides when a numbered file is full.

// A storage says how the size of some rows bears on what they add to a file.
type storage int

const (
	verbatim   storage = iota
	compressed         // they add little more than their size, and mostly far less
	reshaped           // by a format or an encoding, so they may add up to twice their size, and metadata
)

func (f *outputFiles) storage() storage {
	switch {
	case !isText(f.outputFormat) || f.out.IsEncoded():
		return reshaped
	case f.out.IsCompressed():
		return compressed
	}
	return verbatim
}

// nextStep returns how many bytes of rows a file of some size has room for, however badly they compress. It is none
// once the file is nearly full, or has no room to spare for what the last step has added, which may be a fixed cost.
func nextStep(s storage, limit, size, added int64) int64 {
	const ample = 8 << 10 // An eighth of it holds the tables of any compression.
	switch room := limit - size; {
	case s == verbatim:
		return room
	case room < limit/8:
		return 0
	case s == compressed && room >= ample:
		return room / 8 * 7
	case added > room/5*4:
		return 0
	default:
		return room / 4
	}
}

// isFull reports whether the file has no room for a row of some size. It takes its first row in any case.
func (f *outputFiles) isFull(row int64) (bool, error) {
	switch {
	case f.rows == 0:
		return false, nil
	case f.rows == f.FileRows:
		return true, nil
	case f.FileSize == 0 || row <= f.step:
		return false, nil
	case f.storage() == verbatim:
		return true, nil
	}
	size, err := f.set.Measure()
	f.size, f.step = size, nextStep(f.storage(), f.FileSize, size, size-f.size)
	return row > f.step, err
}

// finishFile refuses a file that has come out too large, as with one long row.
func (f *outputFiles) finishFile() error {
	if f.FileSize == 0 || f.number == 0 {
		return nil
	}
	size, err := f.set.Finish()
	if err == nil && size > f.FileSize {
		return diag.Inputf("file %05d takes %d bytes, which is over --file-size, for its header or footer and %d of the rows", f.number-1, size, f.rows)
	}
	return err
}
