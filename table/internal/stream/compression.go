package stream

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	bzip2writer "github.com/dsnet/compress/bzip2"
	"github.com/gabriel-vasile/mimetype"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	xzreader "github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"
	xzwriter "github.com/ulikunitz/xz"

	"github.com/tungsort/tungsort/table/internal/diag"
)

const (
	maxWindow   = zstd.MaxWindowSize // of a zstd or xz input
	writeWindow = 1 << 20            // a fraction of the defaults' memory, for little loss
	// signatureSize holds the fixed header of every compression, and so tells one from text that starts like it.
	signatureSize = 12
	// decompressorMemory is what the usual settings of any compression but gzip take to decompress.
	decompressorMemory = 9 << 20
)

// A compression is a way of compressing one stream. Each compressor works on one goroutine, to bound its memory.
type compression struct {
	name       string
	extensions []string // the usual one first
	decompress func(stored *bufio.Reader) (io.ReadCloser, error)
	compress   func(stored io.Writer) (io.WriteCloser, error)

	// memberSize is how much text a worker compresses at once. It is 0 for bzip2 and xz, which are written as one
	// stream: each of their compressors takes about 10 MiB, so two would not fit.
	memberSize   int
	workerMemory int64 // for a compressor, and a member before and after it
}

var compressions = []*compression{
	{"gzip", []string{".gz", ".gzip", ".bgz"}, decompressGzip, compressGzip, 512 << 10, 2 << 20},
	{"zstd", []string{".zst", ".zstd"}, decompressZstd, compressZstd, writeWindow, 4608 << 10},
	{"bzip2", []string{".bz2", ".bzip2"}, decompressBzip2, compressBzip2, 0, 0},
	{"xz", []string{".xz"}, decompressXz, compressXz, 0, 0},
	{"lz4", []string{".lz4"}, decompressLZ4, compressLZ4, 512 << 10, 2 << 20},
}

// restart returns a compressor for a new stream. It reuses old, which may be nil, if that can be reset.
func (c *compression) restart(old io.WriteCloser, stored io.Writer) (io.WriteCloser, error) {
	if compressor, ok := old.(interface{ Reset(io.Writer) }); ok {
		compressor.Reset(stored)
		return old, nil
	}
	return c.compress(stored)
}

func extension(name string) string { return strings.ToLower(filepath.Ext(name)) }

// compressionNamed returns the compression that a file's name stands for, or nil.
func compressionNamed(name string) *compression {
	for _, c := range compressions {
		if slices.Contains(c.extensions, extension(name)) {
			return c
		}
	}
	return nil
}

// Uncompressed returns name without an extension that says how it is compressed.
func Uncompressed(name string) string {
	if compressionNamed(name) != nil {
		return strings.TrimSuffix(name, filepath.Ext(name))
	}
	return name
}

// compressionOf returns the compression of the stream that starts with head, or nil if that is text.
func compressionOf(head []byte) *compression {
	signature := head[:min(len(head), signatureSize)]
	c := compressionNamed(mimetype.Detect(signature).Extension())
	if isLZ4, _ := lz4.ValidFrameHeader(head); isLZ4 { // Package mimetype does not know lz4.
		c = compressionNamed(".lz4")
	}
	if c == nil || !c.accepts(signature) {
		return nil
	}
	return c
}

// MemoryToDecompress is about how much heap an input takes while it is open. It looks into a regular file
// if r is nil, and otherwise goes by the name.
func MemoryToDecompress(name string, r io.Reader) int64 {
	c := compressionNamed(name)
	if r == nil {
		c = cmp.Or(compressionOf(signatureOf(name)), c)
	}
	if c == nil || c.name == "gzip" {
		return 0
	}
	return decompressorMemory
}

// signatureOf leaves any error to Open.
func signatureOf(name string) []byte {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	signature, _ := io.ReadAll(io.LimitReader(file, signatureSize))
	return signature
}

// accepts reports whether the decompressor finds no fault in a stream's first bytes.
func (c *compression) accepts(signature []byte) bool {
	var rest endWatcher
	text, err := c.decompress(bufio.NewReader(io.MultiReader(bytes.NewReader(signature), &rest)))
	if err == nil {
		_, err = text.Read(make([]byte, 1))
		text.Close()
	}
	return err == nil || err == io.EOF || rest.reached && len(signature) == signatureSize
}

// An endWatcher is an empty reader.
type endWatcher struct{ reached bool }

func (e *endWatcher) Read([]byte) (int, error) {
	e.reached = true
	return 0, io.EOF
}

// explain blames the input for a decompressor's error. It keeps an early io.EOF from passing for the end,
// and names the limit on windows.
func (c *compression) explain(name string, err error) error {
	switch {
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, xzreader.ErrMemlimit):
		err = fmt.Errorf("%w: it is damaged, or its window is over the limit of %d MiB", err, maxWindow>>20)
	}
	return diag.Inputf("decompress %s as %s: %w", name, c.name, err)
}

// paddedGzip reads member after member, and like gzip itself passes over zeros at the end.
type paddedGzip struct {
	member *gzip.Reader
	stored *bufio.Reader
}

func decompressGzip(stored *bufio.Reader) (io.ReadCloser, error) {
	member, err := gzip.NewReader(stored)
	if err != nil {
		return nil, err
	}
	member.Multistream(false)
	return io.NopCloser(paddedGzip{member, stored}), nil
}

func (g paddedGzip) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 { // Package bufio gives up on many reads of nothing.
		n, err = g.readMember(p)
	}
	return n, err
}

// readMember moves to the next member if this one ends.
func (g paddedGzip) readMember(p []byte) (int, error) {
	n, err := g.member.Read(p)
	if err != io.EOF {
		return n, err
	}
	for {
		c, err := g.stored.ReadByte()
		if err != nil {
			return n, err
		}
		if c != 0 {
			break
		}
	}
	if err := g.stored.UnreadByte(); err != nil {
		return n, err
	}
	err = g.member.Reset(g.stored)
	g.member.Multistream(false)
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func compressGzip(stored io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(stored), nil }

func decompressZstd(stored *bufio.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

func compressZstd(stored io.Writer) (io.WriteCloser, error) {
	return zstd.NewWriter(stored, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(writeWindow), zstd.WithZeroFrames(true),
		zstd.WithLowerEncoderMem(true))
}

func decompressBzip2(stored *bufio.Reader) (io.ReadCloser, error) {
	return io.NopCloser(bzip2.NewReader(stored)), nil
}

func compressBzip2(stored io.Writer) (io.WriteCloser, error) {
	return bzip2writer.NewWriter(stored, nil)
}

// decompressXz does not use the package that compresses, which takes some cut files for whole ones and has no
// limit on the window.
func decompressXz(stored *bufio.Reader) (io.ReadCloser, error) {
	text, err := xzreader.NewReader(stored, maxWindow)
	return io.NopCloser(text), err
}

func compressXz(stored io.Writer) (io.WriteCloser, error) {
	return xzwriter.WriterConfig{DictCap: writeWindow}.NewWriter(stored)
}

func decompressLZ4(stored *bufio.Reader) (io.ReadCloser, error) {
	return io.NopCloser(lz4.NewReader(stored)), nil
}

func compressLZ4(stored io.Writer) (io.WriteCloser, error) {
	compressor := lz4.NewWriter(stored)
	return compressor, compressor.Apply(lz4.BlockSizeOption(lz4.Block256Kb))
}
