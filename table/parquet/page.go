package parquet

import (
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

// A pageCursor goes through the headers of a chunk's pages.
//
// It ends by the count of values, and not by the chunk's size, since old writers left a header out of that.
type pageCursor struct {
	cursor
	meta       *columnMeta
	valuesLeft int64
	body       int64 // the offset of the latest page's
}

func (f *footer) pagesOf(meta *columnMeta) pageCursor {
	return pageCursor{cursor: cursor{file: f.file, at: meta.start(), end: f.dataEnd, readAhead: 128}, meta: meta, valuesLeft: meta.Values}
}

// values returns the count of a data page or a dictionary, and -1 for any other page.
func (h *pageHeader) values() int64 {
	switch {
	case h.Type == format.DataPage && h.Data.Valid:
		return int64(h.Data.V.Values)
	case h.Type == format.DataPageV2 && h.DataV2.Valid:
		return int64(h.DataV2.V.NumValues)
	case h.Type == format.DictionaryPage && h.Dictionary.Valid:
		return int64(h.Dictionary.V.NumValues)
	}
	return -1
}

// next returns the header of a dictionary or of a data page, or io.EOF.
func (p *pageCursor) next() (h pageHeader, err error) {
	if p.valuesLeft == 0 {
		return h, io.EOF
	}
	for h.Type = format.IndexPage; h.Type == format.IndexPage; {
		if h, err = decode[pageHeader](&p.cursor); err != nil {
			return h, err
		}
		if h.StoredSize < 0 || int64(h.StoredSize) > p.end-p.at {
			return h, damagef("a page of %d bytes does not fit in it", h.StoredSize)
		}
		p.body = p.at
		p.at, p.window = p.at+int64(h.StoredSize), nil
	}
	expansion, known := mostExpansion[p.meta.Codec]
	values, isDictionary := h.values(), h.Type == format.DictionaryPage
	switch {
	case !known:
		return h, unsupportedf("its codec, %s, cannot be read", p.meta.Codec)
	case h.Size < 0 || int64(h.Size) > expansion*int64(h.StoredSize):
		return h, damagef("a page of %d bytes claims to hold %d", h.StoredSize, h.Size)
	case values < 0 || isDictionary && values > 8*int64(h.Size) || !isDictionary && values > p.valuesLeft:
		return h, damagef("a page claims %d values", values)
	case !isDictionary:
		p.valuesLeft -= values
	}
	return h, nil
}

// compression returns a page's codec, and how many bytes come before what it applies to: the levels of version 2.
func (p *pageCursor) compression(h *pageHeader) (_ format.CompressionCodec, plain int, _ error) {
	if h.Type != format.DataPageV2 {
		return p.meta.Codec, 0, nil
	}
	v2 := &h.DataV2.V
	reps, defs := int64(v2.RepetitionLevelsByteLength), int64(v2.DefinitionLevelsByteLength)
	switch {
	case reps < 0 || defs < 0 || reps+defs > int64(min(h.Size, h.StoredSize)):
		return 0, 0, damagef("a page's levels do not fit in it")
	case v2.IsCompressed.Valid && !v2.IsCompressed.V:
		return format.Uncompressed, int(reps + defs), nil
	}
	return p.meta.Codec, int(reps + defs), nil
}

// confirmSize checks the latest page's size before memory is taken for it, if the stored size does not bound that.
// A few bytes of Brotli can hold a page of any size.
func (p *pageCursor) confirmSize(h *pageHeader) error {
	const trustedExpansion = 1 << 10
	codec, plain, err := p.compression(h)
	if err != nil || codec != format.Brotli || int64(h.Size) <= trustedExpansion*int64(h.StoredSize) {
		return err
	}
	stored := make([]byte, h.StoredSize)
	if err := readAt(p.file, stored, p.body); err != nil {
		return err
	}
	return checkBrotliHolds(stored[plain:], int(h.Size)-plain)
}

// read returns the content of the latest page in dst. stored is room for it as it is compressed.
func (p *pageCursor) read(h *pageHeader, dst, stored []byte, d *decompressor) ([]byte, error) {
	codec, plain, err := p.compression(h)
	if err != nil {
		return nil, err
	}
	if int(h.Size) > cap(dst)-padding || int(h.StoredSize) > cap(stored) {
		return nil, damagef("it has changed while it was read")
	}
	dst, stored = dst[:h.Size], stored[:h.StoredSize]
	if err := readAt(p.file, stored, p.body); err != nil {
		return nil, err
	}
	if h.CRC.Valid && uint32(h.CRC.V) != crc32.ChecksumIEEE(stored) {
		return nil, damagef("a page's checksum is wrong")
	}
	copy(dst, stored[:plain])
	return dst, d.decompress(codec, dst[plain:], stored[plain:])
}

// chunkSizes are those of the buffers that a chunk is read through.
type chunkSizes struct{ page, stored, dictionary, entries int64 }

// measure reads the headers of all of a chunk's pages.
func (f *footer) measure(meta *columnMeta) (sizes chunkSizes, _ error) {
	for pages := f.pagesOf(meta); ; {
		h, err := pages.next()
		if err == nil {
			err = pages.confirmSize(&h)
		}
		switch {
		case err == io.EOF:
			return sizes, nil
		case err != nil:
			return sizes, err
		case h.Type == format.DictionaryPage:
			sizes.dictionary = max(sizes.dictionary, int64(h.Size))
			if needsEntries(meta.Type) {
				sizes.entries = max(sizes.entries, h.values())
			}
		default:
			sizes.page = max(sizes.page, int64(h.Size))
		}
		sizes.stored = max(sizes.stored, int64(h.StoredSize))
	}
}

// ownMemory leaves out the buffer for stored pages, which the chunks of a row group share.
func (s chunkSizes) ownMemory() int64 {
	return bufferSize(s.page) + bufferSize(s.dictionary) + bufferSize(s.entries*entrySize)
}
