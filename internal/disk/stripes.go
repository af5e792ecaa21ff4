package disk

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/tungsort/tungsort/internal/sys"
)

// This file spreads the stored bytes of a File over its stripes, which take stripeUnit bytes each in turn.

const stripeUnit = 256 << 10

// before returns how many of the stored bytes before an offset lie in a stripe.
func (f *File) before(offset int64, stripe int) int64 {
	row := stripeUnit * int64(len(f.stripes))
	return offset/row*stripeUnit + min(max(offset%row-int64(stripe)*stripeUnit, 0), stripeUnit)
}

// parts cuts p, which lies at an offset, where it goes on in another stripe. It yields each part's place.
func (f *File) parts(p []byte, offset int64) iter.Seq2[place, []byte] {
	return func(yield func(place, []byte) bool) {
		for len(p) > 0 {
			stripe, size := int(offset/stripeUnit%int64(len(f.stripes))), len(p)
			if len(f.stripes) > 1 {
				size = min(size, int(stripeUnit-offset%stripeUnit))
			}
			if !yield(place{f.stripes[stripe], f.before(offset, stripe)}, p[:size]) {
				return
			}
			p = p[size:]
			offset += int64(size)
		}
	}
}

type place struct {
	stripe *sys.File
	offset int64
}

// grow counts that many more stored bytes at an offset, and creates the stripes that they are the first of.
func (f *File) grow(offset int64, size int) (err error) {
	d := f.space.disk
	for i := range f.stripes {
		if f.stripes[i] != nil || size == 0 || f.before(offset+int64(size), i) == 0 {
			continue
		}
		if f.stripes[i], err = d.create(f.space.ctx, d.dirs[f.directory]); err != nil {
			f.failed.Store(true)
			return fmt.Errorf("create spill file: %w", err)
		}
	}
	return f.space.hold(int64(size))
}

func (f *File) writeRaw(p []byte, offset int64) error {
	for at, part := range f.parts(p, offset) {
		if _, err := at.stripe.WriteAt(part, at.offset); err != nil {
			f.failed.Store(true)
			return err
		}
	}
	return nil
}

func (f *File) readRaw(p []byte, offset int64) (read int, _ error) {
	for at, part := range f.parts(p, offset) {
		n, err := at.stripe.ReadAt(part, at.offset)
		read += n
		if err != nil {
			return read, err
		}
	}
	return read, nil
}

func (f *File) truncate(size int64) (err error) {
	for i, stripe := range f.stripes {
		if stripe != nil {
			err = cmp.Or(err, stripe.Truncate(f.before(size, i)))
		}
	}
	return err
}

// punch reports whether the file system has taken all the space back.
func (f *File) punch(from, to int64) bool {
	for i := range f.stripes {
		if start, end := f.before(from, i), f.before(to, i); start < end && !f.stripes[i].Punch(start, end-start) {
			return false
		}
	}
	return true
}

// close closes the stripes side by side, since the kernel then frees each one's cache.
func (f *File) close() error {
	failures := make([]error, len(f.stripes))
	var closing sync.WaitGroup
	for i, stripe := range slices.Backward(f.stripes) {
		switch {
		case stripe == nil:
		case i > 0:
			closing.Go(func() { failures[i] = stripe.Close() })
		default:
			failures[i] = stripe.Close()
		}
	}
	closing.Wait()
	return errors.Join(failures...)
}
