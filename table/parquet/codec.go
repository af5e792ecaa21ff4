package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// The codecs are those that parquet-go's own wrap. Those grow their output for as long as the input says, and here
// a page must have the size that its header gives.

var codecsByName = map[string]format.CompressionCodec{
	"none": format.Uncompressed, "snappy": format.Snappy, "gzip": format.Gzip,
	"brotli": format.Brotli, "zstd": format.Zstd, "lz4": format.Lz4Raw,
}

// codecFor returns the codec to write in place of an input's. Readers disagree on the old LZ4.
func codecFor(input format.CompressionCodec) format.CompressionCodec {
	switch _, known := mostExpansion[input]; {
	case input == format.Lz4:
		return format.Lz4Raw
	case !known:
		return format.Snappy
	}
	return input
}

// mostExpansion is how many times its size a stored page can hold.
var mostExpansion = map[format.CompressionCodec]int64{
	format.Uncompressed: 1, format.Snappy: 32, format.Lz4: 256, format.Lz4Raw: 256, format.Gzip: 1040, format.Zstd: 1 << 16, format.Brotli: 1 << 30,
}

var errPageSize = errors.New("its size is not the one that its header gives")

// A decompressor keeps what its codecs can reuse. The zero value is ready.
type decompressor struct {
	zstd   *zstd.Decoder
	gzip   gzip.Reader
	brotli brotli.Reader
}

// decompress fills dst.
func (d *decompressor) decompress(codec format.CompressionCodec, dst, src []byte) (err error) {
	size := 0
	switch {
	case len(dst) == 0: // Some writers store nothing for this, which their codec would not.
	case codec == format.Uncompressed:
		size = len(src)
		copy(dst, src)
	case codec == format.Snappy:
		if size, err = s2.DecodedLen(src); err == nil && size == len(dst) {
			_, err = s2.Decode(dst, src)
		}
	case codec == format.Zstd:
		size, err = d.unzstd(dst, src)
	case codec == format.Gzip:
		if err = d.gzip.Reset(bytes.NewReader(src)); err == nil {
			size, err = readAll(dst, &d.gzip)
		}
	case codec == format.Brotli:
		if err = d.brotli.Reset(bytes.NewReader(src)); err == nil {
			size, err = readAll(dst, &d.brotli)
		}
	case codec == format.Lz4 && unhadoop(dst, src):
		size = len(dst)
	default:
		size, err = lz4.UncompressBlock(src, dst)
	}
	if err == nil && size != len(dst) {
		err = errPageSize
	}
	if err != nil {
		return damagef("a page in %s: %v", codec, err)
	}
	return nil
}

// checkBrotliHolds decompresses that many bytes, and keeps none.
func checkBrotliHolds(src []byte, size int) error {
	if _, err := io.CopyN(io.Discard, brotli.NewReader(bytes.NewReader(src)), int64(size)); err != nil {
		return damagef("a page in %s does not hold the %d bytes that it claims: %v", format.Brotli, size, err)
	}
	return nil
}

func (d *decompressor) unzstd(dst, src []byte) (size int, err error) {
	if d.zstd == nil {
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return 0, err
		}
	}
	decoded, err := d.zstd.DecodeAll(src, dst[:0:len(dst)+padding])
	copy(dst, decoded) // which is dst, unless the decoder has wanted more room
	return len(decoded), err
}

// readAll reads to the end, where a stream has its checksum. It counts one byte past dst.
func readAll(dst []byte, r io.Reader) (int, error) {
	if _, err := io.ReadFull(r, dst); err != nil {
		return 0, err
	}
	more, err := io.ReadFull(r, make([]byte, 1))
	if err == io.EOF {
		err = nil
	}
	return len(dst) + more, err
}

// unhadoop reads LZ4 as Hadoop frames it, and reports whether it was that. Other writers of this codec use no frames.
func unhadoop(dst, src []byte) bool {
	for left := 0; len(src) > 4; { // of a frame, which has its size and then blocks that have their stored sizes
		size := int(binary.BigEndian.Uint32(src))
		if src = src[4:]; left == 0 {
			left = size
			continue
		}
		if size < 0 || size > len(src) || left < 0 || left > len(dst) {
			return false
		}
		n, err := lz4.UncompressBlock(src[:size], dst[:left])
		if err != nil {
			return false
		}
		src, dst, left = src[size:], dst[n:], left-n
	}
	return len(src) == 0 && len(dst) == 0
}

// A compressor keeps what its codecs can reuse. The zero value is ready.
type compressor struct {
	zstd   *zstd.Encoder
	gzip   *gzip.Writer
	brotli *brotli.Writer
	lz4    *lz4.Compressor
}

// compress overwrites dst, and may return src.
func (c *compressor) compress(codec format.CompressionCodec, dst, src []byte) (_ []byte, err error) {
	switch codec {
	case format.Snappy:
		return s2.EncodeSnappy(dst[:cap(dst)], src), nil
	case format.Zstd:
		if c.zstd == nil {
			c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(pageSize), zstd.WithEncoderCRC(false),
				zstd.WithZeroFrames(true), zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true))
			if err != nil {
				return nil, err
			}
		}
		return c.zstd.EncodeAll(src, dst[:0]), nil
	case format.Gzip:
		if c.gzip == nil {
			c.gzip = gzip.NewWriter(nil)
		}
		return writeAll(c.gzip, dst, src)
	case format.Brotli:
		if c.brotli == nil {
			c.brotli = brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: 4, LGWin: 19})
		}
		return writeAll(c.brotli, dst, src)
	case format.Lz4Raw:
		if c.lz4 == nil {
			c.lz4 = new(lz4.Compressor)
		}
		bound := lz4.CompressBlockBound(len(src))
		dst = slices.Grow(dst[:0], bound)[:bound]
		size, err := c.lz4.CompressBlock(src, dst)
		return dst[:size], err
	}
	return src, nil
}

type streamCompressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

func writeAll(w streamCompressor, dst, src []byte) ([]byte, error) {
	stored := bytes.NewBuffer(dst[:0])
	w.Reset(stored)
	_, err := w.Write(src)
	err = errors.Join(err, w.Close())
	return stored.Bytes(), err
}
