package disk

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var noise = func() []byte {
	b := make([]byte, 1<<19)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}()

// kept is the bytes of a write that has succeeded.
type kept struct {
	file        *File
	offset, end int64
	bytes       []byte
}

// stored is what a run takes of its file.
func (k kept) stored() int64 {
	if s := k.file.seal; s != nil {
		return s.rawOffset(k.end) - s.rawOffset(k.offset)
	}
	return k.end - k.offset
}

func (k kept) check(t *rapid.T) {
	from := rapid.IntRange(0, len(k.bytes)).Draw(t, "from")
	for _, part := range [][2]int{{0, len(k.bytes)}, {from, rapid.IntRange(from, len(k.bytes)).Draw(t, "to")}} {
		got := make([]byte, part[1]-part[0])
		if len(got) == 0 {
			continue
		}
		if _, err := k.file.ReadAt(got, k.offset+int64(part[0])); err != nil || !bytes.Equal(got, k.bytes[part[0]:part[1]]) {
			t.Fatalf("bytes %v of the write at %d differ: %v", part, k.offset, err)
		}
	}
}

var errGaveUp = errors.New("the writer gave up")

// Writes fail, are given up, pass a limit, use up their key and are retried in other directories. What was kept
// reads back whole, and all space goes back.
func TestWritesAgreeWithModel(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir()}
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int64{0, 400 << 10}).Draw(t, "limit")
		d, err := New(context.Background(), dirs[:rapid.IntRange(1, 2).Draw(t, "directories")], limit, rapid.IntRange(0, 3).Draw(t, "encrypt") > 0)
		testkit.Must(t, err)
		failIn, punches := 0, rapid.Bool().Draw(t, "punches")
		ctx, leaks := testkit.LeaksUnder(sys.WithHook(context.Background(), func(call sys.Call) error {
			if call.Op == sys.OpPunch && !punches {
				return errors.ErrUnsupported
			}
			failIn--
			if failIn == 0 {
				return syscall.ENOSPC
			}
			return nil
		}), t)
		s := d.Open(ctx, 0)
		s.Stripes = rapid.IntRange(1, 4).Draw(t, "stripes")

		var files [2]Files
		var all []kept
		runs := rapid.Bool().Draw(t, "runs")
		for range rapid.IntRange(1, 25).Draw(t, "writes") {
			failIn = rapid.IntRange(-4, 4).Draw(t, "failing call")
			s.key.left = min(s.key.left, rapid.SampledFrom([]int64{maxSealsPerKey, 20, 1}).Draw(t, "seals left"))
			k, err := writeSome(t, s, &files[rapid.IntRange(0, 1).Draw(t, "writer")], runs)
			failIn = 0
			switch {
			case err != nil && !errors.Is(err, errGaveUp) && !errors.Is(err, errs.ErrMaxDisk) && (len(d.dirs) > 1 || !errors.Is(err, syscall.ENOSPC)):
				t.Fatalf("%v", err)
			case err != nil:
			case runs && rapid.Bool().Draw(t, "discard"):
				k.file.Discard(k.offset, k.end)
			default:
				all = append(all, k)
			}
		}
		var size, stored int64
		for _, k := range all {
			k.check(t)
			size += int64(len(k.bytes))
			stored += k.stored()
		}
		held, _ := s.Usage()
		if _, used, peak := d.Usage(); used != held || limit > 0 && peak > limit || runs && held < size {
			t.Fatalf("%d bytes kept, %d held, %d used, at most %d", size, held, used, peak)
		}
		if runs && punches && !testkit.Portable && held != stored {
			t.Fatalf("%d bytes are held for runs that take %d", held, stored)
		}
		testkit.Must(t, s.Close())
		leaks()
		if _, used, _ := d.Usage(); used != 0 {
			t.Fatalf("%d bytes are used after Close", used)
		}
	})
}

func writeSome(t *rapid.T, s *Space, files *Files, asRun bool) (k kept, err error) {
	const small, large = SmallSector - sealOverhead, runSector - sealOverhead
	size := rapid.OneOf(rapid.IntRange(0, 1200), rapid.SampledFrom([]int{small, 2 * small, large, runSector}), rapid.IntRange(0, 150<<10))
	sizes, givesUp := rapid.SliceOfN(size, 1, 3).Draw(t, "sizes"), rapid.IntRange(0, 5).Draw(t, "gives up") == 0
	source := noise[rapid.IntRange(0, 999).Draw(t, "start"):]
	write := func(f *File) error {
		k = kept{file: f, offset: f.End(), bytes: source[:0]}
		for _, size := range sizes {
			if err := f.Append(source[len(k.bytes):][:size]); err != nil {
				return err
			}
			k.bytes = source[:len(k.bytes)+size]
		}
		if givesUp {
			return errGaveUp
		}
		if asRun {
			return f.Flush()
		}
		return nil
	}
	if asRun {
		err = s.WriteRun(files, write)
	} else {
		err = s.WriteMore(files, write)
	}
	k.end = k.file.End()
	return k, err
}

func writeRun(t *testing.T, s *Space, files *Files, data []byte) (file *File) {
	t.Helper()
	testkit.Must(t, s.WriteRun(files, func(f *File) error {
		file = f
		return errors.Join(f.Append(data), f.Flush())
	}))
	return file
}

func TestASectorThatIsChangedMovedOrSwappedIsCorrupt(t *testing.T) {
	d, err := New(t.Context(), []string{t.TempDir()}, 0, true)
	testkit.Must(t, err)
	data := bytes.Repeat(noise[:runSector-sealOverhead], 3) // so that only its place tells one sector from another
	own, other := d.Open(t.Context(), 0), d.Open(t.Context(), 0)
	defer own.Close()
	defer other.Close()
	file := writeRun(t, own, new(Files), data)
	sector := func(f *File, i int64) []byte {
		b := make([]byte, runSector)
		_, err := f.stripes[0].ReadAt(b, i*runSector)
		testkit.Must(t, err)
		return b
	}
	flipped := func(at int) []byte {
		b := sector(file, 1)
		b[at] ^= 1
		return b
	}
	readWith := func(middle []byte) error {
		_, err := file.stripes[0].WriteAt(middle, runSector)
		testkit.Must(t, err)
		_, err = file.ReadAt(make([]byte, 1), runSector)
		return err
	}
	sound := sector(file, 1)
	for name, middle := range map[string][]byte{
		"a changed nonce": flipped(7), "a changed byte": flipped(70), "a changed tag": flipped(runSector - 1), "a hole": make([]byte, runSector),
		"its neighbour": sector(file, 2), "another file's": sector(writeRun(t, own, new(Files), data), 1),
		"another sorter's": sector(writeRun(t, other, new(Files), data), 1),
	} {
		if err := readWith(middle); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("%s: %v", name, err)
		}
	}
	testkit.Must(t, readWith(sound))
	testkit.Must(t, file.stripes[0].Truncate(3*runSector-1))
	if _, err := file.ReadAt(make([]byte, len(data)), 0); !errors.Is(err, errs.ErrCorrupt) {
		t.Errorf("a cut file: %v", err)
	}
}

func TestADroppedSectorCannotReplaceTheOneInItsPlace(t *testing.T) {
	d, err := New(t.Context(), []string{t.TempDir()}, 0, true)
	testkit.Must(t, err)
	s := d.Open(t.Context(), 0)
	defer s.Close()
	var files Files
	dropped := make([]byte, runSector)
	err = s.WriteRun(&files, func(f *File) error {
		testkit.Must(t, f.Append(noise[:runSector]))
		_, err := f.stripes[0].ReadAt(dropped, 0)
		testkit.Must(t, err)
		return errGaveUp
	})
	if !errors.Is(err, errGaveUp) {
		t.Fatal(err)
	}
	file := writeRun(t, s, &files, noise[1:100])
	_, err = file.ReadAt(make([]byte, 1), 0)
	testkit.Must(t, err)
	_, err = file.stripes[0].WriteAt(dropped, 0)
	testkit.Must(t, err)
	if _, err := file.ReadAt(make([]byte, 1), 0); !errors.Is(err, errs.ErrCorrupt) {
		t.Errorf("the dropped sector reads with %v", err)
	}
}

func TestAKeyIsReplacedAtItsLimit(t *testing.T) {
	d, err := New(t.Context(), []string{t.TempDir()}, 0, true)
	testkit.Must(t, err)
	s := d.Open(t.Context(), 0)
	defer s.Close()
	const payload, batch = runSector - sealOverhead, sealBuffer / runSector
	var files Files
	writeRun(t, s, &files, noise[:payload])
	if s.key.left != 1<<32-1 {
		t.Fatalf("after one sector, the key may seal %d more", s.key.left)
	}
	s.key.left = batch
	writeRun(t, s, &files, noise[payload:(batch+1)*payload])
	file := writeRun(t, s, &files, noise[(batch+1)*payload:(batch+2)*payload])
	if keys := &file.seal.keys; keys.at(0) != keys.at(batch*payload) || keys.at(0) == keys.at((batch+1)*payload) {
		t.Error("the key does not change at its limit")
	}
	got := make([]byte, file.End())
	if _, err := file.ReadAt(got, 0); err != nil || !bytes.Equal(got, noise[:len(got)]) {
		t.Errorf("a read across two keys differs: %v", err)
	}
}

func TestRunsTakeTurnsAndAvoidADirectoryThatHasFailed(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	d, err := New(t.Context(), dirs, 0, false)
	testkit.Must(t, err)
	broken, failures := "", 0
	s := d.Open(sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op == sys.OpWrite && broken != "" && strings.HasPrefix(call.Path, broken) {
			failures++
			return syscall.EIO
		}
		return nil
	}), 0)
	defer s.Close()
	var files Files
	directories := func(runs int) (order string) {
		for range runs {
			order += string(rune('a' + writeRun(t, s, &files, noise[:100]).directory))
		}
		return order
	}
	before := directories(3)
	broken = dirs[1]
	during := directories(6)
	broken = ""
	d.failedAt[1] = d.failedAt[1].Add(-2 * avoidFor)
	if after := directories(3); before != "abc" || during != "accacc" || after != "abc" || failures != 1 {
		t.Errorf("runs went to %s, then %s with %d failures, then %s", before, during, failures, after)
	}
}
