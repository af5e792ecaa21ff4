package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/partfile"
)

// hashMeta, as an output's meta, says that it has a file per partition in place of a data file.
const hashMeta = "hash"

// directory is the built-in Storage. A status's location is the path of the data file or, for the hash
// writer's files, of each but for the partition's number.
type directory struct {
	dir  string
	hash bool // managers pick the hash writer
}

// NewStorage returns a built-in storage by Spark's name for it, and creates dir if need be. In "sort",
// which "" and "tungsten-sort" also name, an output is one data file. In "hash" it is a file for each
// partition that has records. Either reads both, and several processes or machines may share a directory.
func NewStorage(name, dir string) (Storage, error) {
	switch name {
	case "", "sort", "tungsten-sort", "hash":
	default:
		return nil, fmt.Errorf("unknown storage %q: want sort, tungsten-sort or hash", name)
	}
	if dir == "" {
		return nil, errors.New("a storage needs a directory")
	}
	dir, err := filepath.Abs(dir) // locations may be sent to other processes
	if err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return nil, err
	}
	return &directory{dir: dir, hash: name == "hash"}, nil
}

func (f *directory) prefix(id OutputID) string { return filepath.Join(f.dir, id.String()) }

func (f *directory) status(id OutputID, index partfile.Index, hash bool) MapStatus {
	if hash {
		return MapStatus{ID: id, Location: filepath.Join(f.dir, id.stem()), Index: index}
	}
	return MapStatus{ID: id, Location: f.prefix(id) + store.DataSuffix, Index: index}
}

func (f *directory) Store(ctx context.Context, id OutputID, output Output) (MapStatus, error) {
	if err := f.makeWay(ctx, id); err != nil {
		return MapStatus{}, err
	}
	index, err := output.Commit(ctx, f.prefix(id))
	if err != nil {
		return MapStatus{}, err
	}
	_, hash := output.(*hashSink)
	return f.status(id, index, hash), nil
}

// makeWay deletes files that a commit would take for another process's. The names of outputs are the
// storage's own, so only a crash can have left them.
func (f *directory) makeWay(ctx context.Context, id OutputID) error {
	err := store.Target{Prefix: f.prefix(id)}.Check(ctx)
	if errors.Is(err, store.ErrInTheWay) {
		return store.ClearUncommitted(ctx, f.prefix(id))
	}
	return err
}

func (f *directory) Status(ctx context.Context, id OutputID) (MapStatus, error) {
	index, meta, err := store.ReadIndex(ctx, f.prefix(id))
	if err != nil {
		return MapStatus{}, err
	}
	if _, summed := index.Checksum(); !summed || !index.Keyed() {
		return MapStatus{}, errs.Locate(errs.Corruptf("its checksum file or its meta file is missing"), f.prefix(id), -1)
	}
	return f.status(id, opaque.Wrap[partfile.Index](index), string(meta) == hashMeta), nil
}

func (f *directory) Fetch(ctx context.Context, status MapStatus, from, to int) (io.ReadCloser, error) {
	index := opaque.Get(status.Index)
	if err := index.Check(from, to); err != nil {
		return nil, err
	}
	if !strings.HasSuffix(status.Location, store.DataSuffix) {
		return &hashFilesReader{ctx: ctx, status: status, next: from, to: to}, nil
	}
	return openSection(ctx, status.Location, status.total(), status.size(0, from), status.size(from, to))
}

// Remove lists the directory, since a damaged index cannot say which partitions have files.
func (f *directory) Remove(ctx context.Context, ids ...OutputID) error {
	entries, err := os.ReadDir(f.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	hashFiles := make(map[string][]string)
	for _, entry := range entries {
		name := entry.Name()
		if stem := strings.TrimRight(name, "0123456789"); stem != name {
			hashFiles[stem] = append(hashFiles[stem], filepath.Join(f.dir, name))
		}
	}
	for _, id := range ids {
		if err := store.Clear(ctx, f.prefix(id), hashFiles[id.stem()]...); err != nil {
			return err
		}
	}
	return nil
}

type section struct {
	io.Reader
	io.Closer
}

// openSection opens a stretch of a file that must have total bytes.
func openSection(ctx context.Context, path string, total, offset, size int64) (io.ReadCloser, error) {
	file, err := sys.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Size() != total {
		err = errs.Locate(errs.Corruptf("it has %d bytes, and the index lists %d", info.Size(), total), path, -1)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return section{io.NewSectionReader(file, offset, size), file}, nil
}

// hashFilesReader reads the files of partitions next to to-1 in turn, with one open at a time.
type hashFilesReader struct {
	ctx      context.Context
	status   MapStatus
	next, to int
	open     io.ReadCloser
}

func (r *hashFilesReader) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if r.open == nil {
			err = r.openNext()
		} else if n, err = r.open.Read(p); err == io.EOF {
			err = r.Close()
		}
	}
	return n, err
}

func (r *hashFilesReader) openNext() (err error) {
	for r.next < r.to && r.status.Index.Size(r.next) == 0 {
		r.next++
	}
	if r.next == r.to {
		return io.EOF
	}
	size := r.status.Index.Size(r.next)
	if r.open, err = openSection(r.ctx, r.status.Location+strconv.Itoa(r.next), size, 0, size); err != nil {
		// A reader reads ahead, and would blame an earlier partition.
		return &FetchError{Shuffle: r.status.ID.Shuffle, Map: r.status.ID.Map, Partition: r.next, Err: err}
	}
	r.next++
	return nil
}

func (r *hashFilesReader) Close() (err error) {
	if r.open != nil {
		err, r.open = r.open.Close(), nil
	}
	return err
}
