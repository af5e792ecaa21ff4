package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/internal/sys"
)

// Pending is a written file that waits for its name.
type Pending struct {
	Path string
	File *sys.File
}

// Publication is the files of one commit.
type Publication struct {
	Prefix  string
	Replace bool // whatever has the prefix's names is removed instead of winning
	Sync    bool
	// Extra are paths of the caller's own, beside the prefix's usual ones, that a crash may have left.
	Extra []string
	// Files are named in this order, once Describe has put the checksums first and the index last. Close
	// closes them.
	Files []Pending
}

// Check returns the error that Publish would, such as for a name in use, before any data is written.
func (p *Publication) Check(ctx context.Context) error {
	if p.Prefix == "" || os.IsPathSeparator(p.Prefix[len(p.Prefix)-1]) || strings.ContainsRune(p.Prefix, 0) {
		return fmt.Errorf("output prefix %q does not end in a file name: %w", p.Prefix, fs.ErrInvalid)
	}
	found, err := findOccupants(ctx, p.Prefix)
	if err != nil || p.Replace {
		return err
	}
	working, err := sys.Exists(ctx, p.Prefix+workSuffix)
	if err != nil {
		return err
	}
	if !working {
		return p.checkVacant(ctx, found)
	}
	// The files are on the move, so only an index says anything.
	err = readOneCommit(ctx, p.Prefix, func(fs.FS) error { return nil })
	if err == nil {
		return p.errCommitted()
	}
	return unlessMissing(err)
}

// checkVacant fails unless the prefix's files, if there are any, are what a crash has left.
func (p *Publication) checkVacant(ctx context.Context, found occupants) error {
	if found.have(p.Prefix, IndexSuffix) {
		return p.errCommitted()
	}
	return found.checkOurs(ctx, p.Prefix, "commit")
}

func (p *Publication) errCommitted() error {
	return &fs.PathError{Op: "commit", Path: p.Prefix + IndexSuffix, Err: fs.ErrExist}
}

// Create adds a file that will be named by the prefix and suffix. With Replace it is private until Publish,
// since whoever opens it under a temporary name can go on reading whatever its mode becomes.
func (p *Publication) Create(ctx context.Context, suffix string) (*sys.File, error) {
	create := sys.CreatePending
	if p.Replace {
		create = sys.CreatePrivate
	}
	file, err := create(ctx, dirOf(p.Prefix))
	if err == nil {
		p.Files = append(p.Files, Pending{p.Prefix + suffix, file})
	}
	return file, err
}

// Publish names all the files or none. It fails with fs.ErrExist if another commit has won, or a file is in
// the way. With Replace it flushes the files even without Sync, since the old output may be on the device.
func (p *Publication) Publish(ctx context.Context) error {
	durable := p.Sync || p.Replace
	if durable { // the slow part, so before the lock
		for _, f := range p.Files {
			if err := f.File.Sync(); err != nil {
				return err
			}
		}
	}
	publish := p.publishFirst
	if p.Replace {
		publish = p.replace
	}
	a := attempt{ctx: ctx, prefix: p.Prefix, replaces: p.Replace, durable: durable}
	err := a.change(publish)
	if errors.Is(err, errOvertaken) {
		return cmp.Or(p.Check(ctx), err)
	}
	return err
}

func (p *Publication) replace(a *attempt) error {
	found, err := findOccupants(a.ctx, p.Prefix, p.Extra...)
	if err != nil {
		return err
	}
	for _, f := range p.Files {
		if err := p.inheritAccess(a.ctx, f); err != nil {
			return err
		}
		if _, err := a.stage(f); err != nil {
			return err
		}
	}
	return a.replace(found)
}

// publishFirst takes each name by a link, which fails if another file has it. So of two commits only one
// can name its index, whatever else they miss of each other.
func (p *Publication) publishFirst(a *attempt) error {
	if err := p.clearLeftovers(a); err != nil {
		return err
	}
	named, err := p.link(a)
	if err == nil {
		return nil
	}
	slices.Reverse(named)
	if failure := a.discard(named); !errors.Is(failure, errOvertaken) {
		return errors.Join(err, failure)
	}
	return err
}

func (p *Publication) clearLeftovers(a *attempt) error {
	found, err := findOccupants(a.ctx, p.Prefix)
	if err == nil {
		err = p.checkVacant(a.ctx, found)
	}
	if err == nil && len(p.Extra) > 0 {
		found, err = findOccupants(a.ctx, p.Prefix, p.Extra...)
	}
	if err != nil {
		return err
	}
	return a.discard(found)
}

// link returns the paths that it has named, also with an error.
func (p *Publication) link(a *attempt) (named []string, err error) {
	for i, f := range p.Files {
		staged, err := a.stage(f)
		if err == nil && i == len(p.Files)-1 { // the index must not reach the device before its files
			err = a.flush(dirOf(p.Prefix))
		}
		if err == nil {
			err = overtakenIfMissing(sys.Link(a.ctx, staged, f.Path))
		}
		if errors.Is(err, fs.ErrExist) {
			err = &fs.PathError{Op: "commit", Path: f.Path, Err: fs.ErrExist}
		}
		if err != nil {
			return named, err
		}
		named = append(named, f.Path)
	}
	return named, a.flush(dirOf(p.Prefix))
}

// Close closes the files, which deletes those that have no name.
func (p *Publication) Close() {
	for _, f := range p.Files {
		f.File.Close()
	}
}
