package store

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
)

// Open opens an output by its path. Its files are all of one commit.
func Open(ctx context.Context, prefix string) (*Output, error) {
	var output *Output
	discard := func() {
		if output != nil {
			output.Close()
		}
	}
	err := readOneCommit(ctx, prefix, func(fsys fs.FS) (err error) {
		discard()
		output, err = open(ctx, fsys, prefix)
		return err
	})
	if err != nil {
		discard()
		return nil, err
	}
	return output, nil
}

// ReadIndex reads the files of one commit that Describe wrote, and returns the caller's meta too.
func ReadIndex(ctx context.Context, prefix string) (x Index, user []byte, err error) {
	err = readOneCommit(ctx, prefix, func(fsys fs.FS) (err error) {
		x, user, err = readIndex(fsys, prefix)
		return err
	})
	return x, user, err
}

// OpenFS is like Open, but does not guard against a change that is under way.
func OpenFS(ctx context.Context, fsys fs.FS, prefix string) (*Output, error) {
	output, err := open(ctx, standingFS{FS: fsys}, prefix)
	if !errs.IsOwn(err, fs.ErrNotExist) {
		return output, err
	}
	dirs, _ := standingDirs(fsys, prefix) // not every file system can list a directory
	if len(dirs) == 0 {
		return nil, err
	}
	return open(ctx, standingFS{fsys, dirs}, prefix)
}

// open checks all that can be checked without reading the output's data.
func open(ctx context.Context, fsys fs.FS, prefix string) (*Output, error) {
	index, user, err := readIndex(fsys, prefix)
	if err != nil {
		return nil, err
	}
	o := &Output{index: index, meta: user, codec: serde.None, name: prefix + DataSuffix}
	if err := o.openData(ctx, fsys); err != nil {
		o.Close()
		return nil, errs.Locate(err, o.name, -1)
	}
	if !index.keyed {
		return o, nil
	}
	if err := o.openFences(fsys, prefix+FencesSuffix); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func readIndex(fsys fs.FS, prefix string) (x Index, user []byte, err error) {
	var mark int64
	err = readFile(fsys, prefix+IndexSuffix, func(r io.Reader, size int64) (err error) {
		mark, err = x.readOffsets(r, size)
		return err
	})
	if err != nil {
		return Index{}, nil, err
	}
	for c := serde.CRC32; c.Valid() && x.sums == nil; c++ {
		name := prefix + ChecksumSuffix(c)
		err := readFile(fsys, name, func(r io.Reader, size int64) error { return x.readSums(name, c, r, size) })
		if err != nil && !errs.IsOwn(err, fs.ErrNotExist) {
			return Index{}, nil, err
		}
	}
	m, err := readMeta(fsys, prefix, mark)
	if err != nil {
		return Index{}, nil, err
	}
	if mark != 0 && x.sums == nil { // only Spark writes an output without them, and never a mark
		return Index{}, nil, errs.Locate(errs.Corruptf("the checksum file that was written with it is missing"), prefix+IndexSuffix, -1)
	}
	x.keyed = m.Keyed
	return x, m.User, nil
}

// readMeta returns the meta that an index with that mark belongs to. It is empty if there is none.
func readMeta(fsys fs.FS, prefix string, mark int64) (m meta, err error) {
	name := prefix + MetaSuffix
	err = readFile(fsys, name, func(r io.Reader, _ int64) error {
		content, err := io.ReadAll(io.LimitReader(r, maxMetaFile))
		if err == nil {
			m, err = parseMeta(content)
		}
		return err
	})
	switch missing := errs.IsOwn(err, fs.ErrNotExist); {
	case err != nil && !missing:
		return meta{}, err
	case m.mark() == mark:
		return m, nil
	case missing:
		return meta{}, errs.Locate(errs.Corruptf("the index says that the records have keys, and the file is missing"), name, -1)
	}
	return meta{}, errs.Locate(errs.Corruptf("it was not written with %s", name), prefix+IndexSuffix, -1)
}

func readFile(fsys fs.FS, name string, read func(r io.Reader, size int64) error) error {
	file, err := fsys.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return errs.Foreign(err)
	}
	err = read(file, info.Size())
	if errors.Is(err, fs.ErrNotExist) { // only Open can say that the file is missing
		return errs.Foreign(err)
	}
	return errs.Locate(err, name, -1)
}

// readOffsets returns the mark that follows the offsets, or 0.
func (x *Index) readOffsets(r io.Reader, size int64) (mark int64, err error) {
	count := size / 8
	badSize := errs.Corruptf("%d bytes are not the offsets of 1 to %d partitions", size, MaxPartitions)
	if size%8 != 0 || count > MaxPartitions+2 {
		return 0, badSize
	}
	x.offsets = make([]int64, 0, count)
	err = readNumbers(r, int(count), func(number int64) error {
		switch {
		case isMark(number) && int64(len(x.offsets)) == count-1:
			mark = number
		case number < x.Total() || len(x.offsets) == 0 && number != 0:
			return errs.Corruptf("the offset of partition %d is out of order", len(x.offsets))
		default:
			x.offsets = append(x.offsets, number)
		}
		return nil
	})
	if err == nil && (x.Partitions() == 0 || x.Partitions() > MaxPartitions) {
		err = badSize
	}
	return mark, err
}

func (x *Index) readSums(name string, checksum serde.Checksum, r io.Reader, size int64) error {
	if size != 8*int64(x.Partitions()) {
		return errs.Corruptf("%d bytes are not the checksums of the index's %d partitions", size, x.Partitions())
	}
	x.checksum, x.sums = checksum, make([]uint32, 0, x.Partitions())
	return readNumbers(r, x.Partitions(), func(sum int64) error {
		p := len(x.sums)
		if sum>>32 != 0 || x.offsets[p] == x.offsets[p+1] && uint32(sum) != checksum.Empty() {
			return errs.Locate(errs.Corruptf("its checksum does not fit the index"), name, p)
		}
		x.sums = append(x.sums, uint32(sum))
		return nil
	})
}

func readNumbers(r io.Reader, count int, use func(int64) error) error {
	buffer := make([]byte, 8*min(count, numbersAtOnce))
	for ; count > 0; count -= numbersAtOnce {
		b := buffer[:8*min(count, numbersAtOnce)]
		if _, err := io.ReadFull(r, b); err != nil {
			return shortRead(err)
		}
		for ; len(b) > 0; b = b[8:] {
			if err := use(int64(binary.BigEndian.Uint64(b))); err != nil {
				return err
			}
		}
	}
	return nil
}
