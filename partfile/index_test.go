package partfile_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
)

func marshal(t testing.TB, index partfile.Index) []byte {
	data, err := index.MarshalBinary()
	testkit.Must(t, err)
	return data
}

func sealed(body []byte) []byte {
	return binary.BigEndian.AppendUint32(bytes.Clone(body), crc32.ChecksumIEEE(body))
}

func TestIndexDescribesTheFiles(t *testing.T) {
	prefix := newSample(partfile.LZ4, partfile.CRC32, false, 9).commit(t)
	index, data := open(t, prefix).Index(), readFile(t, prefix+".data")
	offsets, sums := readFile(t, prefix+".index"), readFile(t, prefix+".checksum.CRC32")
	for p := range partitions {
		start, end := binary.BigEndian.Uint64(offsets[8*p:]), binary.BigEndian.Uint64(offsets[8*p+8:])
		sum := crc32.ChecksumIEEE(data[start:end])
		if index.Offset(p) != int64(start) || index.Size(p) != int64(end-start) || index.Sum(p) != sum || binary.BigEndian.Uint64(sums[8*p:]) != uint64(sum) {
			t.Errorf("partition %d: offset %d, size %d, sum %#x", p, index.Offset(p), index.Size(p), index.Sum(p))
		}
	}
}

func TestAMarshalledIndexDecodesTheData(t *testing.T) {
	forEachSample(t, 12, func(t *testing.T, s sample) {
		files := filesOf(t, "testdata/v1/") // only in version 1 does a keyed output open without checksums
		for _, summed := range []bool{true, false} {
			if !summed {
				delete(files, s.name()+".checksum."+strings.ToUpper(s.checksum.String()))
			}
			file, err := partfile.OpenFS(files, s.name())
			testkit.Must(t, err)
			defer file.Close()
			var index partfile.Index
			testkit.Must(t, index.UnmarshalBinary(marshal(t, file.Index())))
			if _, has := index.Checksum(); has != summed {
				t.Errorf("has checksums: %t", has)
			}
			wantRecords(t, partfile.Decode(t.Context(), bytes.NewReader(files[s.name()+".data"].Data), index, 0, partitions), s.records)
		}
	})
}

// version 1, keyed and summed, Adler32, 3 partitions: 5 GiB, empty, 2 bytes.
const pinnedIndex = "\x01\x03\x02\x03" + "\x80\x80\x80\x80\x14\xde\xad\xbe\xef" + "\x00" + "\x02\x00\x00\x00\x07"

func TestMarshalledFormIsPinned(t *testing.T) {
	var index partfile.Index
	data := sealed([]byte(pinnedIndex))
	testkit.Must(t, index.UnmarshalBinary(data))
	if checksum, _ := index.Checksum(); checksum != partfile.Adler32 || !index.Keyed() || index.Offset(2) != 5<<30 ||
		index.Sum(0) != 0xdeadbeef || index.Sum(1) != 1 || index.Size(2) != 2 || !bytes.Equal(marshal(t, index), data) {
		t.Errorf("came back as %q", marshal(t, index))
	}
	for harm, content := range damaged(data) {
		if err := index.UnmarshalBinary(content); !errors.Is(err, partfile.ErrCorrupt) || index.Partitions() != 3 {
			t.Fatalf("%v: error %v", harm, err)
		}
	}
	if err := index.UnmarshalBinary(sealed([]byte("\x02" + pinnedIndex[1:]))); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a later version: error %v", err)
	}
}

func FuzzMarshalledIndex(f *testing.F) {
	f.Add([]byte(pinnedIndex))
	f.Add([]byte("\x01\x00\x00\x80\x80\x80\x08"))
	f.Add([]byte("\x01\x00\x00\x02\xff\xff\xff\xff\xff\xff\xff\xff\x7f\x01"))
	f.Add([]byte("\x01\x00\x00\x01\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, body []byte) {
		var index, again partfile.Index
		var err error
		allocated := testkit.Allocated(func() {
			if err = index.UnmarshalBinary(sealed(body)); err == nil {
				_, _ = collect(partfile.Decode(t.Context(), strings.NewReader("\x00\x00\x00\x01x"), index, 0, index.Partitions()))
			}
		})
		if allocated > 1<<20+100*len(body) {
			t.Fatalf("allocated %d bytes", allocated)
		}
		if err != nil {
			return
		}
		testkit.Must(t, again.UnmarshalBinary(marshal(t, index)))
		for p := range index.Partitions() {
			if index.Size(p) < 0 || index.Offset(p) < 0 || again.Size(p) != index.Size(p) || again.Sum(p) != index.Sum(p) {
				t.Fatalf("partition %d has %d bytes at %d, and then %d", p, index.Size(p), index.Offset(p), again.Size(p))
			}
		}
	})
}
