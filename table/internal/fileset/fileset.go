// Package fileset writes any number of files that are named by a pattern, and gives them their names all at once.
package fileset

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/stream"
	"github.com/tungsort/tungsort/unsafesort"
)

// A Set is the files of one job. There may be more names than fit in memory, so they go through a sorter, which
// brings together those that a file system may take for the same.
type Set struct {
	pattern Pattern
	staging *stream.Staging
	names   *unsafesort.KeySorter // from a folded stem to a file's number and the stem; the number is -1 for an old file
}

// New takes the options of the sorter for the names. The caller must Close the set.
func New(ctx context.Context, pattern Pattern, output stream.OutputOptions, sorter unsafesort.KeyOptions) (*Set, error) {
	staging, err := stream.NewStaging(ctx, pattern.root(), pattern.String(), output)
	if err != nil {
		return nil, err
	}
	// The names outlive an interrupt, which must not stop a commit halfway.
	names, err := unsafesort.NewKeySorter(context.WithoutCancel(ctx), sorter)
	if err != nil {
		staging.Close()
		return nil, err
	}
	return &Set{pattern: pattern, staging: staging, names: names}, nil
}

// Output is what all the files are written through.
func (s *Set) Output() *stream.Output { return s.staging.Output() }

// Next starts a file, whose name is made of any texts that are not empty. stream.Output.Start describes like and wrap.
func (s *Set) Next(like *stream.Style, wrap func(io.Writer) (io.WriteCloser, error), parts [][]byte) error {
	file, err := s.staging.Next(like, wrap)
	if err != nil {
		return err
	}
	return s.add(file, s.pattern.stem(parts))
}

// Measure returns the most that the current file would take if it ended here.
func (s *Set) Measure() (int64, error) { return s.staging.Size() }

// Finish ends the current file before Next or Commit does, and returns its size.
func (s *Set) Finish() (int64, error) {
	if err := s.staging.Finish(); err != nil {
		return 0, err
	}
	return s.staging.Size()
}

const oldFile = -1

func (s *Set) add(file int64, stem string) error {
	base := stem
	if file == oldFile {
		base, _ = s.pattern.cutNumber(stem)
	}
	return s.names.Add(0, foldName(base), append(binary.AppendVarint(nil, file), stem...))
}

// Terms say what to do about the files that are there already.
type Terms struct {
	Replace bool
	// Stray is called with the first file that fits the pattern, is not exempt and would not be replaced. Its error
	// stops the commit. It may be nil.
	Stray    func(name string) error
	IsExempt func(stem string, file fs.FileInfo) bool
}

// Commit names the files, once it is known that all the names can be had.
func (s *Set) Commit(ctx context.Context, terms Terms) error {
	if err := s.staging.Finish(); err != nil {
		return err
	}
	if terms.Stray != nil {
		err := s.pattern.eachMatch(func(stem string, file fs.FileInfo) error {
			if terms.IsExempt(stem, file) {
				return nil
			}
			return s.add(oldFile, stem)
		})
		if err != nil {
			return err
		}
	}
	stray, err := s.each(ctx, func(file int64, name string) error { return s.staging.Prepare(file, name, terms.Replace) })
	if existing, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrExist) {
		return diag.Reword(err, "%s exists: pass --force to replace it", existing.Path)
	}
	if err == nil && stray != "" {
		err = terms.Stray(stray)
	}
	if err != nil {
		return err
	}
	if err := errs.Cause(ctx); err != nil {
		return err
	}
	_, err = s.each(context.WithoutCancel(ctx), func(file int64, name string) error { return s.staging.Publish(file, name, terms.Replace) })
	if err != nil {
		return s.staging.Strand(err)
	}
	return s.staging.Commit()
}

// each calls use with every new file and its name. Of names that fold alike, the later ones get ~2, ~3 and so on.
// It returns the first old file that none of them replaces, or "".
func (s *Set) each(ctx context.Context, use func(file int64, name string) error) (stray string, _ error) {
	var folded []byte
	var alike numbering // of the new files that fold so, which come before the old ones
	for record, err := range s.names.All(ctx) {
		if err != nil {
			return "", err
		}
		if !bytes.Equal(record.Key, folded) {
			folded, alike = append(folded[:0], record.Key...), alike[:0]
		}
		file, size := binary.Varint(record.Value)
		stem := string(record.Value[size:])
		if file != oldFile {
			err = use(file, s.pattern.name(alike.add(stem)))
		} else if stray == "" && !s.replaces(alike, stem) {
			stray = s.pattern.name(stem)
		}
		if err != nil {
			return "", err
		}
	}
	return stray, nil
}

// replaces reports whether a new file has an old one's name, if only to a file system that ignores case.
func (s *Set) replaces(alike numbering, oldStem string) bool {
	_, number := s.pattern.cutNumber(oldStem)
	stem, found := alike.stem(number)
	if !found || stem == oldStem {
		return found
	}
	old, oldErr := os.Lstat(s.pattern.name(oldStem))
	other, err := os.Lstat(s.pattern.name(stem))
	return oldErr == nil && err == nil && os.SameFile(old, other)
}

// Close removes the files that have no name yet.
func (s *Set) Close() {
	s.names.Close()
	s.staging.Close()
}
