package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
)

// The names of an output's files are its prefix and these.
const (
	IndexSuffix  = ".index"
	DataSuffix   = ".data"
	MetaSuffix   = ".meta"
	FencesSuffix = ".tungsort-fences"
)

// workSuffix names the directory of a prefix's attempts. It is there only during a change, or after a crash.
const workSuffix = ".tungsort-work"

// ChecksumSuffix ends the name of an output's checksum file.
func ChecksumSuffix(c serde.Checksum) string { return ".checksum." + serde.ChecksumNames[c] }

var checksumSuffixes = []string{ChecksumSuffix(serde.CRC32), ChecksumSuffix(serde.CRC32C), ChecksumSuffix(serde.Adler32)}

// suffixes lists every file that an output may have, in the order of removal. The index is first, so
// that it never outlives its files. The checksums are last, since they show whose the others are.
var suffixes = append([]string{IndexSuffix, DataSuffix, MetaSuffix, FencesSuffix}, checksumSuffixes...)

// PrefixOf is documented in package partfile.
func PrefixOf(name string) string {
	for _, suffix := range suffixes {
		if prefix, found := strings.CutSuffix(name, suffix); found {
			return prefix
		}
	}
	return strings.TrimSuffix(name, workSuffix)
}

// dirOf leaves "link/.." to the system, which resolves it as it will in the files' own paths.
func dirOf(prefix string) string {
	if dir, _ := filepath.Split(prefix); dir != "" {
		return dir
	}
	return "."
}

// ErrInTheWay reports a file that has one of an output's names, with no sign that it belongs to one.
var ErrInTheWay = fmt.Errorf("%w, and is not part of an output", fs.ErrExist)

// occupants are the paths of the files that have the names of a prefix, in the order of removal.
type occupants []string

// findOccupants looks for extra paths too, which follow the index. It fails for a directory with one of the
// names, since none is ever moved or removed.
func findOccupants(ctx context.Context, prefix string, extra ...string) (found occupants, err error) {
	var paths []string
	for _, suffix := range suffixes {
		paths = append(paths, prefix+suffix)
	}
	for _, path := range slices.Insert(paths, 1, extra...) {
		info, err := sys.Lstat(ctx, path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case info.IsDir():
			return nil, fmt.Errorf("the directory %s is in the way: %w", path, fs.ErrExist)
		default:
			found = append(found, path)
		}
	}
	return found, nil
}

func (o occupants) have(prefix, suffix string) bool { return slices.Contains(o, prefix+suffix) }

// checkOurs fails with ErrInTheWay unless the files are an output, or what a crash left of one.
func (o occupants) checkOurs(ctx context.Context, prefix, op string) error {
	if len(o) == 0 {
		return nil
	}
	for _, suffix := range append([]string{IndexSuffix}, checksumSuffixes...) {
		if ours, err := holdsNumbers(ctx, prefix+suffix); ours || err != nil {
			return err
		}
	}
	// The files may have been an output that has since been removed.
	if exists, err := sys.Exists(ctx, o[0]); !exists {
		return err
	}
	return &fs.PathError{Op: op, Path: o[0], Err: ErrInTheWay}
}

// holdsNumbers reports whether a file looks like an index or a checksum file. Both are 64-bit numbers
// of which the first fits 32 bits, and a power cut can leave either empty.
func holdsNumbers(ctx context.Context, path string) (bool, error) {
	info, err := sys.Stat(ctx, path)
	if err != nil || !info.Mode().IsRegular() || info.Size()%8 != 0 {
		return false, unlessMissing(err)
	}
	file, err := sys.Open(ctx, path)
	if err != nil {
		return false, unlessMissing(err)
	}
	defer file.Close()
	var high [4]byte
	if _, err := file.ReadAt(high[:], 0); err != nil && !isEOF(err) {
		return false, err
	}
	return high == [4]byte{}, nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
