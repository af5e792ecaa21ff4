package parquet

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/bloom/xxhash"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/scalar"
)

// A bloomFilter is that of one chunk. With no blocks, the chunk has none.
type bloomFilter struct {
	leaf   *node
	blocks bloom.SplitBlockFilter
	hashes []uint64
	text   []byte
}

// reset makes room for that many distinct values, with at most one false match in a hundred. Some readers want a
// size that is a power of two.
func (f *bloomFilter) reset(leaf *node, values int) {
	const bitsPerValue, mostBlocks = 11, 4 << 20 / bloom.BlockSize
	if leaf.cell.Kind == cell.Bytes { // Each may be added twice.
		values *= 2
	}
	if f.leaf, f.blocks = leaf, f.blocks[:0]; values > 0 {
		count := min(bloom.NumSplitBlocksOf(int64(values), bitsPerValue), mostBlocks)
		f.blocks = append(f.blocks, make([]bloom.Block, 1<<bits.Len(uint(count-1)))...)
	}
}

func (f *bloomFilter) add(rows []byte, values []value) {
	if len(f.blocks) == 0 {
		return
	}
	f.hashes = f.hashes[:0]
	var room [wordSize]byte
	for i := range values {
		plain := f.leaf.plain(rows, &values[i], &room)
		f.hashes = append(f.hashes, xxhash.Sum64(plain))
		switch t := f.leaf.cell; t.Kind {
		case cell.Float:
			f.addEqualFloats(values[i].word, t.Size)
		case cell.Bytes: // DuckDB 1.5 looks for the text of a blob, and would skip the rows that it is asked for.
			f.text = scalar.AppendText(f.text[:0], t, plain)
			f.hashes = append(f.hashes, xxhash.Sum64(f.text))
		}
	}
	f.blocks.InsertBulk(f.hashes)
}

func (f *bloomFilter) addWord(word uint64, size int) {
	var plain [wordSize]byte
	binary.LittleEndian.PutUint64(plain[:], word)
	f.hashes = append(f.hashes, xxhash.Sum64(plain[:size]))
}

// addEqualFloats adds the other zero beside a zero, and the usual NaN beside any, since a reader looks for one of them.
func (f *bloomFilter) addEqualFloats(word uint64, size int) {
	sign, infinity := floatBits(size)
	switch magnitude := word &^ sign; {
	case magnitude == 0:
		f.addWord(word^sign, size)
	case magnitude > infinity:
		f.addWord(infinity|infinity>>1, size)
	}
}

// floatBits returns the sign and the infinity of floats of some size.
func floatBits(size int) (sign, infinity uint64) {
	switch size {
	case 2:
		return 1 << 15, 0x7c00
	case 4:
		return 1 << 31, uint64(math.Float32bits(float32(math.Inf(1))))
	}
	return 1 << 63, math.Float64bits(math.Inf(1))
}

// appendFilter appends the latest chunk's, if it has one.
func (e *chunkEncoder) appendFilter(dst []byte) []byte {
	blocks := e.filter.blocks.Bytes()
	if len(blocks) == 0 {
		return dst
	}
	header := format.BloomFilterHeader{
		NumBytes:    int32(len(blocks)),
		Algorithm:   format.BloomFilterAlgorithm{Value: &format.SplitBlockAlgorithm{}},
		Hash:        format.BloomFilterHash{Value: &format.XxHash{}},
		Compression: format.BloomFilterCompression{Value: &format.BloomFilterUncompressed{}},
	}
	return append(append(dst, marshal(&header)...), blocks...)
}
