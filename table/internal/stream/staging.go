package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tungsort/tungsort/internal/sys"
)

// A Staging writes any number of files, one after another, into a hidden directory. They take their names
// only when all are whole, so a job that fails or is interrupted leaves none.
type Staging struct {
	ctx  context.Context
	opts OutputOptions
	dir  string
	made []string // the directories above dir that were made for it, from the top down

	out           *Output
	style         Style // of a file that is given none
	files         int64
	probed        string // the last directory that was found to take files
	lastDirectory string // into which a file was published
	published     bool   // some file has its name, so the others may hold the only copy of what it replaced
}

// NewStaging prepares for files below root, which it makes if it has to. They are compressed as a file
// called like would be. The caller must Close it.
func NewStaging(ctx context.Context, root, like string, opts OutputOptions) (_ *Staging, err error) {
	if err := opts.checkName(like); err != nil {
		return nil, err
	}
	s := &Staging{ctx: ctx, opts: opts}
	s.made, err = makeDirectories(root)
	if err == nil {
		s.dir, err = os.MkdirTemp(root, ".tungsort-")
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("create %s: %w", like, err)
	}
	s.out = &Output{ctx: ctx, opts: opts, onDisk: true}
	s.out.chain.opts = opts
	s.style.compression = compressionNamed(like)
	return s, nil
}

// makeDirectories is like os.MkdirAll, but returns the directories that were missing.
func makeDirectories(dir string) (missing []string, err error) {
	missing = missingDirectories(dir)
	return missing, os.MkdirAll(dir, 0o777)
}

// missingDirectories returns those on the way to dir that do not exist, from the top down.
func missingDirectories(dir string) (missing []string) {
	for path := filepath.Clean(dir); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = slices.Insert(missing, 0, path)
	}
	return missing
}

// Output is what all the files are written through. Its BytesWritten counts them all.
func (s *Staging) Output() *Output { return s.out }

// Next finishes the current file, if there is one, and starts another. Files are numbered from 0.
// It takes the place of Output.Start, which describes like and wrap.
func (s *Staging) Next(like *Style, wrap func(io.Writer) (io.WriteCloser, error)) (file int64, err error) {
	if err := s.Finish(); err != nil {
		return 0, err
	}
	staged, err := os.OpenFile(s.path(s.files), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return 0, err
	}
	s.files++
	s.out.target = inPlace{File: staged}
	return s.files - 1, s.out.Start(cmp.Or(like, &s.style), wrap)
}

// Finish writes the rest of the current file, if there is one.
func (s *Staging) Finish() error {
	if s.out.target == nil {
		return nil
	}
	if err := s.out.Commit(); err != nil {
		return err
	}
	err := s.out.target.Close()
	s.out.target = nil
	return err
}

// Size returns that of the latest file. For one that is not finished, it is the most that the file would take if
// it ended here. Finding that waits for all that has been put, and ends a member of its compression.
func (s *Staging) Size() (int64, error) {
	var trailer int64
	if o := s.out; o.target != nil {
		o.flush(false)
		if o.settle(); o.err == nil {
			trailer, o.err = start(func() (int64, error) { return o.chain.flush(o.target) }).wait(context.WithoutCancel(s.ctx))
		}
		if o.err != nil {
			return 0, o.err
		}
	}
	file, err := os.Stat(s.path(s.files - 1))
	if err != nil {
		return 0, err
	}
	return file.Size() + trailer, nil
}

func (s *Staging) path(file int64) string { return filepath.Join(s.dir, strconv.FormatInt(file, 10)) }

// Prepare checks that a finished file can take a name, and changes nothing outside the hidden directory. If
// the name is in use and may not be replaced, the error matches fs.ErrExist.
func (s *Staging) Prepare(file int64, name string, replace bool) error {
	old, err := os.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case old.IsDir():
		return fmt.Errorf("%s is a directory", name)
	case !replace:
		return &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
	case old.Mode().IsRegular():
		if err := s.prepareToReplace(file, name); err != nil {
			return err
		}
	}
	return s.probe(filepath.Dir(name))
}

// probe checks that a file can be made in dir or, if that is missing, in the nearest directory above it.
func (s *Staging) probe(dir string) error {
	if missing := missingDirectories(dir); missing != nil {
		dir = filepath.Dir(missing[0])
	}
	if dir == s.probed {
		return nil
	}
	file, err := sys.CreateScratch(s.ctx, dir)
	if err != nil {
		return err
	}
	s.probed = dir
	return file.Close()
}

// prepareToReplace gives a file the owner, group and permissions of the one that it will replace. It also
// flushes it, since that one may be on the device.
func (s *Staging) prepareToReplace(file int64, name string) error {
	old, err := os.OpenFile(name, os.O_WRONLY, 0) // which shows that we may write to it
	if err != nil {
		return err
	}
	defer old.Close()
	staged, err := sys.OpenToSync(s.ctx, s.path(file))
	if err != nil {
		return err
	}
	defer staged.Close()
	if err := staged.CopyAccess(old); err != nil {
		return err
	}
	return staged.Sync()
}

// Publish gives a prepared file its name, in one step with removing any file or link that it may replace.
func (s *Staging) Publish(file int64, name string, replace bool) error {
	if dir := filepath.Dir(name); dir != s.lastDirectory {
		if err := s.syncLastDirectory(); err != nil {
			return err
		}
		made, err := makeDirectories(dir)
		if err != nil {
			return err
		}
		if err := s.syncParents(made); err != nil {
			return err
		}
		s.lastDirectory = dir
	}
	if !replace {
		if _, err := os.Lstat(name); err == nil { // it has appeared since Prepare
			return &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
		}
	}
	if err := os.Rename(s.path(file), name); err != nil {
		return err
	}
	s.published = true
	return nil
}

// Strand is for a failure between the first Publish and the last. If some files have their names, the others
// outlive Close, and the error says where.
func (s *Staging) Strand(cause error) error {
	if !s.published {
		return cause
	}
	cause = fmt.Errorf("%w; some files have their names, and the others are kept in %s", cause, s.dir)
	s.dir = ""
	return cause
}

// Commit follows the last Publish.
func (s *Staging) Commit() error {
	made := s.made
	s.made = nil
	return errors.Join(s.syncLastDirectory(), s.syncParents(made))
}

func (s *Staging) syncLastDirectory() error {
	if !s.opts.Sync || s.lastDirectory == "" {
		return nil
	}
	return sys.SyncDir(s.ctx, s.lastDirectory)
}

func (s *Staging) syncParents(directories []string) (err error) {
	for _, dir := range directories {
		if s.opts.Sync {
			err = errors.Join(err, sys.SyncDir(s.ctx, filepath.Dir(dir)))
		}
	}
	return err
}

// Close removes the files that were not published and, without a Commit, the empty directories made for them.
func (s *Staging) Close() {
	if s.out != nil && s.out.target != nil {
		s.out.Close()
	}
	if s.dir != "" {
		os.RemoveAll(s.dir)
	}
	for _, dir := range slices.Backward(s.made) {
		os.Remove(dir)
	}
}
