package store

import (
	"context"
	"errors"
	"io/fs"

	"github.com/tungsort/tungsort/internal/sys"
)

// inheritAccess gives a private file the access of the one that it replaces or, failing that, of the old
// data file or index. With none of those it gets what any new file would. It must follow the attempt's
// begin, which puts back the files that a crash has left aside.
func (p *Publication) inheritAccess(ctx context.Context, f Pending) error {
	for _, path := range [...]string{f.Path, p.Prefix + DataSuffix, p.Prefix + IndexSuffix} {
		info, err := sys.Lstat(ctx, path)
		isLink := err == nil && info.Mode()&fs.ModeSymlink != 0
		if isLink {
			info, err = sys.Stat(ctx, path)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil && isLink: // who could read its target is unknown, so the file stays private
			return nil
		case err != nil:
			return err
		case info.Mode().IsRegular():
			return f.File.CopyAccessAt(path, info)
		}
	}
	return f.File.ResetAccess(ctx, dirOf(p.Prefix))
}
