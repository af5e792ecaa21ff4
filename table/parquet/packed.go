package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack"
)

// This file decodes the two encodings of integers, a few at a time. parquet-go's decoders expand a whole page, by
// counts that the page itself gives: ten bytes can stand for two billion values, whether they are forged or not.
//
// The bytes that they are given are followed by padding.

var errShortPage = damagef("a page has fewer values than it claims")

// A hybrid decodes runs of one value, and runs of bit-packed groups of eight.
type hybrid struct {
	data   []byte
	width  uint
	repeat int64 // how many more times value comes
	value  uint32
	packed int64 // how many values are left in the groups that data starts with
	group  [8]uint32
	held   int // how many of group's last values come first
}

func (h *hybrid) read(dst []uint32) error {
	for len(dst) > 0 {
		n := 0
		switch {
		case h.held > 0:
			n = copy(dst, h.group[len(h.group)-h.held:])
			h.held -= n
		case h.repeat > 0:
			n = int(min(h.repeat, int64(len(dst))))
			for i := range dst[:n] {
				dst[i] = h.value
			}
			h.repeat -= int64(n)
		case h.packed >= 8 && len(dst) >= 8:
			n = int(min(h.packed, int64(len(dst)))) &^ 7
			h.unpack(dst[:n])
		case h.packed > 0:
			h.held = int(min(h.packed, 8))
			h.unpack(h.group[len(h.group)-h.held:])
		default:
			if err := h.startRun(); err != nil {
				return err
			}
		}
		dst = dst[n:]
	}
	return nil
}

// skipRun passes the next values if they are known to be all the same as one, and reports whether it has.
func (h *hybrid) skipRun(value uint32, count int64) bool {
	if h.held > 0 || h.repeat < count || h.value != value {
		return false
	}
	h.repeat -= count
	return true
}

func (h *hybrid) unpack(dst []uint32) {
	size := bitpack.ByteCount(uint(len(dst)) * h.width)
	bitpack.Unpack(dst, h.data[:size+padding], h.width)
	h.data = h.data[size:]
	h.packed -= int64(len(dst))
}

func (h *hybrid) startRun() error {
	header, n := binary.Uvarint(h.data)
	if n <= 0 || header>>32 != 0 || h.width > 32 {
		return errShortPage
	}
	count, valueSize := int64(header>>1), bitpack.ByteCount(h.width)
	switch h.data = h.data[n:]; {
	case header&1 == 0 && valueSize > len(h.data):
		return errShortPage
	case header&1 == 0:
		h.repeat, h.value = count, uint32(binary.LittleEndian.Uint64(h.data[:wordSize])&wordMasks[valueSize])
		h.data = h.data[valueSize:]
	case h.width == 0:
		h.repeat, h.value = 8*count, 0
	default: // Some writers cut the last group short.
		h.packed = min(8*count, 8*int64(len(h.data))/int64(h.width))
	}
	return nil
}

// A delta decodes DELTA_BINARY_PACKED.
type delta struct {
	data       []byte
	miniblocks int   // of a block
	miniSize   int64 // values of a miniblock
	left       int64 // of all values, the first one aside
	last       uint64
	hasFirst   bool // last has not been read yet

	least    uint64 // of the block's deltas
	widths   []byte // of its miniblocks, from the current one on
	miniLeft int64
	group    [deltaGroup]uint64
	held     []uint64 // the rest of group
}

// deltaGroup divides the size of every miniblock.
const deltaGroup = 32

var errDelta = damagef("a page's deltas are malformed")

func (d *delta) start(data []byte) error {
	var header [4]uint64 // the values and the miniblocks of a block, all values, and the first
	for i := range header {
		var n int
		if header[i], n = binary.Uvarint(data); n <= 0 {
			return errDelta
		}
		data = data[n:]
	}
	blockSize, miniblocks, count := header[0], header[1], header[2]
	if blockSize == 0 || miniblocks == 0 || (blockSize|miniblocks|count)>>31 != 0 || blockSize%(miniblocks*deltaGroup) != 0 {
		return errDelta
	}
	*d = delta{data: data, miniblocks: int(miniblocks), miniSize: int64(blockSize / miniblocks), left: max(int64(count)-1, 0), hasFirst: count > 0}
	d.last = unzigzag(header[3])
	return nil
}

func unzigzag(u uint64) uint64 { return u>>1 ^ -(u & 1) }

// next returns a value, of which a column of 32 bits takes the lower half.
func (d *delta) next() (uint64, error) {
	if d.hasFirst {
		d.hasFirst = false
		return d.last, nil
	}
	if len(d.held) == 0 {
		if err := d.nextGroup(); err != nil {
			return 0, err
		}
	}
	d.last += d.least + d.held[0]
	d.held = d.held[1:]
	return d.last, nil
}

func (d *delta) nextGroup() error {
	if d.miniLeft == 0 {
		if err := d.startMiniblock(); err != nil {
			return err
		}
	}
	width := uint(d.widths[0])
	d.held = d.group[:min(d.left, deltaGroup)]
	size := bitpack.ByteCount(uint(len(d.held)) * width)
	if len(d.held) == 0 || size > len(d.data) {
		return errShortPage
	}
	if clear(d.held); width > 0 {
		bitpack.Unpack(d.held, d.data[:size+padding], width)
	}
	d.data = d.data[size:]
	d.left -= int64(len(d.held))
	d.miniLeft -= deltaGroup
	return nil
}

func (d *delta) startMiniblock() error {
	if len(d.widths) > 1 {
		d.widths = d.widths[1:]
	} else {
		least, n := binary.Uvarint(d.data)
		if n <= 0 || d.miniblocks > len(d.data)-n {
			return errShortPage
		}
		d.least, d.widths, d.data = unzigzag(least), d.data[n:][:d.miniblocks], d.data[n+d.miniblocks:]
	}
	if d.miniLeft = d.miniSize; d.widths[0] > 64 {
		return errDelta
	}
	return nil
}

// rest returns what follows all the values of a decoder that has just started, which it leaves as it is.
func (d delta) rest() ([]byte, error) {
	for ; d.left > 0; d.left -= d.miniSize {
		if err := d.startMiniblock(); err != nil {
			return nil, err
		}
		d.data = d.data[min(d.miniSize*int64(d.widths[0])/8, int64(len(d.data))):]
	}
	return d.data, nil
}
