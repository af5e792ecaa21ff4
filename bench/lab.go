package main

import (
	"errors"
	"os"
	"path/filepath"
)

const mib = 1 << 20

// A lab is the folders and settings that the jobs share. A child process gets a copy as JSON.
type lab struct {
	Dir      string // holds the inputs and Scratch
	Scratch  string // removed at the end
	Profiles string
	Scale    float64
}

func (l *lab) open() (err error) {
	if err := os.MkdirAll(l.Dir, 0o777); err != nil {
		return err
	}
	l.Scratch, err = os.MkdirTemp(l.Dir, "scratch-")
	return err
}

func (l lab) close() { os.RemoveAll(l.Scratch) }

// tempDir is for spills, and is emptied before each job.
func (l lab) tempDir() string { return filepath.Join(l.Scratch, "temp") }

// outputDir is emptied before each run, so that no side pays for writing back another's files.
func (l lab) outputDir() string { return filepath.Join(l.Scratch, "output") }

// output is the name, or the prefix, of what a run writes.
func (l lab) output() string { return filepath.Join(l.outputDir(), "result") }

func (l lab) scaled(count int) int { return max(1, int(float64(count)*l.Scale)) }

func emptyDir(dir string) error { return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o777)) }
