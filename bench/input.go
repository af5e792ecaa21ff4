package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"path/filepath"
	"slices"
)

// An input is a file of lines. One that the user gave has no shape.
type input struct {
	path   string
	shape  shape
	count  int
	header string // unless it is empty, a line before the count of others
}

func (l lab) input(shape string, fullCount int) input {
	return l.fixedInput(shape, l.scaled(fullCount))
}

// fixedInput has the same size at every scale.
func (l lab) fixedInput(shape string, count int) input {
	return input{path: filepath.Join(l.Dir, fmt.Sprintf("%s-%d", shape, count)), shape: shapes[shape], count: count, header: headers[shape]}
}

// generate makes the file unless it is there. It syncs, so that no run shares the disk with it.
func (in input) generate() error {
	if _, err := os.Stat(in.path); err == nil || in.shape == nil {
		return err
	}
	log.Print("generating ", in.path)
	f, err := os.Create(in.path + ".partial")
	if err != nil {
		return err
	}
	if err := errors.Join(in.writeTo(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), in.path)
}

// cache reads the file through, so that no side pays for the disk because of what ran before it.
func (in input) cache() error {
	f, err := os.Open(in.path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(io.Discard, f)
	return err
}

func (in input) writeTo(w io.Writer) error {
	return writeLines(w, func(yield func([]byte, error) bool) {
		if in.header != "" && !yield([]byte(in.header), nil) {
			return
		}
		var line []byte
		for row, r := 0, firstDraw; row < in.count; row++ {
			if line = in.shape(line[:0], row, &r); !yield(line, nil) {
				return
			}
		}
	})
}

// lines are without their ends, and each is valid until the next.
type lines = iter.Seq2[[]byte, error]

func readLines(path string) lines {
	return func(yield func([]byte, error) bool) {
		f, err := os.Open(path)
		if err != nil {
			yield(nil, err)
			return
		}
		defer f.Close()
		for r := bufio.NewReaderSize(f, mib); ; {
			line, err := r.ReadSlice('\n')
			if errors.Is(err, bufio.ErrBufferFull) {
				start := slices.Clone(line) // the next read overwrites it
				line, err = r.ReadBytes('\n')
				line = slices.Concat(start, line)
			}
			if err != nil {
				if err != io.EOF || len(line) > 0 {
					yield(nil, fmt.Errorf("reading a line of %s: %w", path, err))
				}
				return
			}
			if !yield(line[:len(line)-1], nil) {
				return
			}
		}
	}
}

func writeLines(w io.Writer, all lines) error {
	out := bufio.NewWriterSize(w, mib)
	for line, err := range all {
		if err != nil {
			return err
		}
		_, _ = out.Write(line) // Flush reports the first error
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

// A table is an input in memory, with nothing in it for the collector to scan.
type table struct {
	text   []byte
	starts []uint32 // of each line, and then the text's end
}

func (in input) load() (table, error) {
	text, err := os.ReadFile(in.path)
	if err != nil {
		return table{}, err
	}
	if int64(len(text)) >= 1<<32 {
		return table{}, fmt.Errorf("%s is past the 4 GiB that this job holds in memory", in.path)
	}
	t := table{text: text, starts: make([]uint32, 1, in.count+1)}
	for line := range bytes.Lines(text) {
		t.starts = append(t.starts, t.starts[t.len()]+uint32(len(line)))
	}
	return t, nil
}

func (t *table) len() int { return len(t.starts) - 1 }

func (t *table) line(i int) []byte { return t.text[t.starts[i] : t.starts[i+1]-1] }
