package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/bitpacked"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

// A columnReader turns a chunk's pages into entries, some hundreds at a time.
type columnReader struct {
	entries []entry // that are ready
	next    int
	buffer  []byte // has their values, until the next refill
	def     uint32 // of the leaf
	leaf    *node
	lists   lists // if it repeats

	defs, reps []uint32 // that have been decoded; those of the entries come first
	noneAbsent bool     // so defs has only a length
	entryRoom  []entry
	defRoom    []uint32
	repRoom    []uint32
	indexes    []uint32

	pages            pageCursor
	page             []byte
	dictionarySize   int64
	dictionary       []entry // is empty if each value lies where its index says
	dictionaryValues []byte
	shared           *workspace

	levelsLeft           int64 // of the page, that have not been decoded
	defLevels, repLevels hybrid
	encoding             format.Encoding
	data                 []byte       // of the page's values
	values               valueDecoder // nil until the page has had one
}

// start takes the buffers for a chunk.
func (c *columnReader) start(pages pageCursor, sizes chunkSizes, from *arena) {
	c.pages, c.page, c.dictionaryValues = pages, from.buffer(sizes.page), from.buffer(sizes.dictionary)
	c.dictionary = unsafecast.Slice[entry](from.buffer(sizes.entries * entrySize))
	c.lists.reset()
	c.entries, c.next, c.defs, c.reps, c.levelsLeft, c.dictionarySize = nil, 0, nil, nil, 0, 0
}

// refill makes the next entries ready, or returns io.EOF.
func (c *columnReader) refill() error {
	c.defs, c.reps = c.defs[len(c.entries):], c.reps[min(len(c.entries), len(c.reps)):]
	c.entries, c.next = nil, 0
	if len(c.defs) == 0 {
		if err := c.decodeLevels(); err != nil {
			return err
		}
	}
	absent := 0
	for i := 0; i < len(c.defs) && !c.noneAbsent; i++ {
		if c.defs[i] != c.def {
			absent++
		}
	}
	// The values go to the end of the room, from where they are spread out among the entries that have none.
	room := c.entryRoom[:len(c.defs)]
	values, err := c.readValues(room[absent:])
	if err != nil || absent == 0 {
		c.entries = values
		return err
	}
	for i, def := range c.defs {
		switch {
		case def < c.def:
			room[i] = entry{tag: def}
		case def > c.def:
			return damagef("a page has the definition level %d, of at most %d", def, c.def)
		case len(values) == 0:
			c.entries = room[:i]
			return nil
		default:
			room[i], values = values[0], values[1:]
		}
	}
	c.entries = room
	return nil
}

func (c *columnReader) readValues(entries []entry) (set []entry, err error) {
	if len(entries) == 0 {
		c.buffer = trueAndFalse // Any padded buffer serves.
		return nil, nil
	}
	if c.values == nil { // A page of nulls may have no valid values at all.
		if c.values, err = c.newValueDecoder(c.encoding, c.data); err != nil {
			return nil, err
		}
	}
	set, c.buffer, err = c.values.read(entries)
	return set, err
}

func (c *columnReader) decodeLevels() error {
	for c.levelsLeft == 0 {
		if err := c.nextPage(); err != nil {
			return err
		}
	}
	// After a page's end, the columns come back to being refilled at the same rows.
	decoded, room := c.pages.meta.Values-c.pages.valuesLeft-c.levelsLeft, int64(len(c.defRoom))
	count := min(c.levelsLeft, room-decoded%room)
	c.levelsLeft -= count
	c.defs, c.noneAbsent = c.defRoom[:count], c.def == 0 || c.defLevels.skipRun(c.def, count)
	if !c.noneAbsent {
		if err := c.defLevels.read(c.defs); err != nil {
			return err
		}
	}
	if c.leaf.rep == 0 {
		return nil
	}
	c.reps = c.repRoom[:count]
	if err := c.repLevels.read(c.reps); err != nil {
		return err
	}
	if most := slices.Max(c.reps); most > c.leaf.rep {
		return damagef("a page has the repetition level %d, of at most %d", most, c.leaf.rep)
	}
	return nil
}

func (c *columnReader) nextPage() error {
	h, err := c.pages.next()
	if err != nil {
		return err
	}
	if h.Type == format.DictionaryPage {
		return c.readDictionary(&h)
	}
	data, err := c.pages.read(&h, c.page, c.shared.stored, &c.shared.decompressor)
	if err != nil || h.values() == 0 {
		return err
	}
	c.levelsLeft, c.values = h.values(), nil
	if v2 := &h.DataV2.V; h.Type == format.DataPageV2 {
		reps, defs := int(v2.RepetitionLevelsByteLength), int(v2.DefinitionLevelsByteLength)
		c.repLevels = hybrid{data: data[:reps], width: levelWidth(c.leaf.rep)}
		c.defLevels = hybrid{data: data[reps:][:defs], width: levelWidth(c.def)}
		c.encoding, c.data = v2.Encoding, data[reps+defs:]
		return nil
	}
	c.encoding = h.Data.V.Encoding
	if data, err = c.cutLevels(&c.repLevels, c.leaf.rep, h.Data.V.RepEncoding, data); err == nil {
		c.data, err = c.cutLevels(&c.defLevels, c.def, h.Data.V.DefEncoding, data)
	}
	return err
}

func levelWidth(most uint32) uint { return uint(bits.Len32(most)) }

// cutLevels starts the levels at the front of a page of version 1, and returns the rest.
func (c *columnReader) cutLevels(levels *hybrid, most uint32, encoding format.Encoding, data []byte) ([]byte, error) {
	*levels = hybrid{width: levelWidth(most)}
	size := int64(binary.LittleEndian.Uint32(data[:4]))
	switch packedSize := (c.levelsLeft*int64(levels.width) + 7) / 8; {
	case most == 0:
		return data, nil
	case encoding == format.RLE && 4+size <= int64(len(data)):
		levels.data = data[4:][:size]
		return data[4+size:], nil
	case encoding == format.BitPacked && packedSize <= int64(len(data)): // as only the earliest files have
		plain, err := (&bitpacked.Encoding{BitWidth: int(levels.width)}).DecodeLevels(nil, data[:packedSize])
		if err == nil {
			levels.data, err = (&rle.Encoding{BitWidth: int(levels.width)}).EncodeLevels(nil, plain)
		}
		levels.data = slices.Grow(levels.data, padding)
		return data[packedSize:], err
	}
	return nil, damagef("a page's levels are malformed")
}

func (c *columnReader) readDictionary(h *pageHeader) error {
	encoding := h.Dictionary.V.Encoding
	if c.pages.valuesLeft < c.pages.meta.Values || c.dictionarySize > 0 || encoding != format.Plain && !isIndexed(encoding) {
		return damagef("a dictionary must be its chunk's first page, and be PLAIN")
	}
	data, err := c.pages.read(h, c.dictionaryValues, c.shared.stored, &c.shared.decompressor)
	if err != nil {
		return err
	}
	c.dictionarySize, c.dictionaryValues = h.values(), padded(data)
	switch {
	case !needsEntries(c.leaf.Type.V) && c.dictionarySize*int64(c.leaf.cell.Size) <= int64(len(data)):
		return nil
	case !needsEntries(c.leaf.Type.V) || c.dictionarySize > int64(cap(c.dictionary)):
		return errShortPage
	}
	values, err := c.newValueDecoder(format.Plain, data)
	if err == nil {
		c.dictionary, c.dictionaryValues, err = values.read(c.dictionary[:c.dictionarySize])
	}
	return err
}

// needsEntries reports whether the values in a dictionary of some type cannot be found by their index alone.
func needsEntries(t format.Type) bool { return t == format.ByteArray || t == format.Boolean }
