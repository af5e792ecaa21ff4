//go:build !unix

package sys

import "io/fs"

func (f *File) copyAccess(old fs.FileInfo, _ aclSource) error { return f.Chmod(old.Mode().Perm()) }
