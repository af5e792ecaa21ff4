package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const mib = 1 << 20

// A lab is the directories and settings that the jobs share. A child process gets a copy as JSON.
type lab struct {
	Dir      string // holds the inputs and Scratch
	Scratch  string // removed at the end
	Profiles string
	Baseline string // another checkout of tungsort, or empty
	Rows     string // the user's input for the job of uneven rows, or empty
	Scale    float64
	Pause    time.Duration // before each timed run
}

// open makes Scratch. Its path is absolute, because builds write there from other directories.
func (l *lab) open() error {
	dir, err := filepath.Abs(l.Dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	l.Scratch, err = os.MkdirTemp(dir, "scratch-")
	return err
}

func (l lab) close() { os.RemoveAll(l.Scratch) }

// tempDir is for spills, and is emptied before each job.
func (l lab) tempDir() string { return filepath.Join(l.Scratch, "temp") }

// outputDir is emptied as soon as a run is checked, so that no side pays for writing back another's files.
func (l lab) outputDir() string { return filepath.Join(l.Scratch, "output") }

// output is the name, or the prefix, of what a run writes.
func (l lab) output() string { return filepath.Join(l.outputDir(), "result") }

func (l lab) scaled(count int) int { return max(1, int(float64(count)*l.Scale)) }

// outputBytes is the size of the files that a run has written.
func (l lab) outputBytes() (total float64, err error) {
	err = filepath.WalkDir(l.outputDir(), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += float64(info.Size())
		}
		return err
	})
	return total, err
}

func emptyDir(dir string) error { return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o777)) }
