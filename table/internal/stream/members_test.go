package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/diag"
)

func compressionsWithMembers() []*compression {
	return slices.DeleteFunc(slices.Clone(compressions), func(c *compression) bool { return c.memberSize == 0 })
}

func randomRows(size int) (text []byte) {
	random := testkit.Rand(1)
	for len(text) < size {
		text = fmt.Appendf(text, "%d,a note that many rows have in common,%d\n", random.IntN(1e6), random.IntN(50))
	}
	return text[:size]
}

func onWorkers(workers int) OutputOptions {
	return OutputOptions{Overlap: workers > 1, Workers: workers, CompressionMemory: 16 << 20}
}

func startedOn(t *testing.T, c *compression, w io.Writer, workers int) *Output {
	out, err := Create(t.Context(), "a"+c.extensions[0], w, onWorkers(workers))
	testkit.Must(t, err)
	testkit.Must(t, out.Start(nil, nil))
	return out
}

func compressedOn(t *testing.T, c *compression, text []byte, workers int) []byte {
	var stored bytes.Buffer
	out := startedOn(t, c, &stored, workers)
	defer out.Close()
	out.Put(text)
	testkit.Must(t, out.Commit())
	return stored.Bytes()
}

// decompressors returns our reader, and the compression's own program if that is installed.
func decompressors(t *testing.T, c *compression) map[string]func(stored []byte) ([]byte, error) {
	all := map[string]func([]byte) ([]byte, error){
		"our reader": func(stored []byte) ([]byte, error) { return read(t.Context(), "a", bytes.NewReader(stored)) },
	}
	if _, err := exec.LookPath(c.name); err == nil {
		all["its program"] = func(stored []byte) ([]byte, error) {
			cmd := exec.CommandContext(t.Context(), c.name, "-dc")
			cmd.Stdin = bytes.NewReader(stored)
			return cmd.Output()
		}
	}
	return all
}

func TestWorkersDoNotChangeACompressedOutput(t *testing.T) {
	for _, c := range compressionsWithMembers() {
		for _, size := range []int{0, 2 * c.memberSize, 3*c.memberSize + 1} {
			text := randomRows(size)
			stored := compressedOn(t, c, text, 1)
			if !bytes.Equal(compressedOn(t, c, text, 3), stored) {
				t.Errorf("%s of %d bytes: three workers write other bytes than one", c.name, size)
			}
			if oneStream := len(compressed(t, c, string(text))); len(stored) > oneStream*103/100 {
				t.Errorf("%s of %d bytes: %d bytes, and %d as one stream", c.name, size, len(stored), oneStream)
			}
			for name, decompress := range decompressors(t, c) {
				if got, err := decompress(stored); err != nil || !bytes.Equal(got, text) {
					t.Errorf("%s: %s reads %d of %d bytes, %v", c.name, name, len(got), size, err)
				}
			}
		}
	}
}

func TestAnAbortedOutputNeverLooksWhole(t *testing.T) {
	for _, c := range compressionsWithMembers() {
		for _, workers := range []int{1, 3} {
			var stored bytes.Buffer
			var cuts []int // A process can be killed after any write.
			out := startedOn(t, c, writerFunc(func(p []byte) (int, error) {
				cuts = append(cuts, stored.Len()+len(p))
				return stored.Write(p)
			}), workers)
			out.Put(bytes.Repeat([]byte("row\n"), (4*c.memberSize+2*writeSize)/4))
			out.Close()
			if len(cuts) < 2 {
				t.Errorf("%s on %d workers: only %d writes", c.name, workers, len(cuts))
			}
			for name, decompress := range decompressors(t, c) {
				for _, cut := range cuts {
					if _, err := decompress(stored.Bytes()[:cut]); err == nil || name == "our reader" && !errors.Is(err, diag.ErrInput) {
						t.Errorf("%s on %d workers, cut at %d: %s says %v", c.name, workers, cut, name, err)
					}
				}
			}
		}
	}
}

// A countedCompressor stores text as it is, and counts the streams that have not been closed.
type countedCompressor struct {
	io.Writer
	open *atomic.Int64
}

func (c countedCompressor) Close() error {
	c.open.Add(-1)
	return nil
}

func TestAFailedWriteStopsTheWorkers(t *testing.T) {
	var open atomic.Int64
	c := &compression{extensions: []string{""}, memberSize: writeSize / 4, workerMemory: 1}
	c.compress = func(stored io.Writer) (io.WriteCloser, error) {
		open.Add(1)
		return countedCompressor{stored, &open}, nil
	}
	failure, writes := errors.New("failure"), 0
	out := startedOn(t, c, writerFunc(func([]byte) (int, error) {
		writes++
		return 0, failure
	}), 3)
	testkit.Must(t, out.Start(&Style{compression: c}, nil))
	out.Put(make([]byte, 3*writeSize))
	err := out.Commit()
	out.Close()
	if !errors.Is(err, failure) || writes != 1 || open.Load() != 0 {
		t.Errorf("%v after %d writes, with %d compressors at work", err, writes, open.Load())
	}
}

func TestCompressorsStayWithinTheirMemory(t *testing.T) {
	for _, c := range compressionsWithMembers() {
		for _, memory := range []int64{0, 16 << 20} {
			w := newMemberWriter(c, OutputOptions{Workers: 64, CompressionMemory: memory})
			if workers := int64(len(w.members.slots)); workers < 1 || workers > 1 && workers*c.workerMemory > memory {
				t.Errorf("%s: %d workers in %d bytes", c.name, workers, memory)
			}
		}
	}
}

func TestStagedFilesOfManyMembersAreIndependent(t *testing.T) {
	for _, c := range compressionsWithMembers() {
		dir := t.TempDir()
		name := filepath.Join(dir, "a"+c.extensions[0])
		s, err := NewStaging(t.Context(), dir, name, onWorkers(2))
		testkit.Must(t, err)
		defer s.Close()
		texts := [][]byte{randomRows(c.memberSize + 9), nil, randomRows(9), randomRows(c.memberSize + 1)}
		for _, text := range texts {
			_, err := s.Next(nil, nil)
			testkit.Must(t, err)
			s.Output().Put(text)
		}
		testkit.Must(t, s.Finish())
		for file, text := range texts {
			testkit.Must(t, s.Publish(int64(file), name, true))
			if got, err := os.ReadFile(name); err != nil || !bytes.Equal(got, compressedOn(t, c, text, 1)) {
				t.Errorf("%s: file %d differs from one that is written alone, %v", c.name, file, err)
			}
		}
	}
}
