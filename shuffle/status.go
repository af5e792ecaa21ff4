package shuffle

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/partfile"
)

// OutputID names the output of one map task. Both numbers are from 0 to 2^31-1.
type OutputID struct{ Shuffle, Map int }

// String is the prefix that Spark gives the output's files, such as "shuffle_3_12_0".
func (id OutputID) String() string { return id.stem() + "0" }

// stem is what the names of all the output's files start with.
func (id OutputID) stem() string { return fmt.Sprintf("shuffle_%d_%d_", id.Shuffle, id.Map) }

// MapStatus describes a committed output. It marshals, so that it can be sent to other processes.
type MapStatus struct {
	ID OutputID
	// Location says where the output is, in the terms of the [Storage] that has it.
	Location string
	// Index has the bytes and the checksum of each partition.
	Index partfile.Index
}

// size is the stored bytes of partitions from to to-1.
func (s MapStatus) size(from, to int) int64 {
	if from == to {
		return 0
	}
	return s.Index.Offset(to-1) + s.Index.Size(to-1) - s.Index.Offset(from)
}

func (s MapStatus) total() int64 { return s.size(0, s.Index.Partitions()) }

const statusVersion = 1

// MarshalBinary returns a compact form that carries its own checksum.
func (s MapStatus) MarshalBinary() ([]byte, error) {
	data := []byte{statusVersion}
	for _, n := range [...]int{s.ID.Shuffle, s.ID.Map, len(s.Location)} {
		if n < 0 || n > math.MaxInt32 {
			return nil, fmt.Errorf("the status of %s has a number out of range", s.ID)
		}
		data = binary.BigEndian.AppendUint32(data, uint32(n))
	}
	data = append(data, s.Location...)
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	index, err := s.Index.MarshalBinary() // which has a checksum of its own
	return append(data, index...), err
}

// UnmarshalBinary undoes MarshalBinary. An error about cut or damaged bytes matches
// [partfile.ErrCorrupt].
func (s *MapStatus) UnmarshalBinary(data []byte) error {
	const header = 1 + 3*4
	bad := errs.Corruptf("bad marshalled map status")
	if len(data) < header+crc32.Size {
		return bad
	}
	number := func(i int) int { return int(int32(binary.BigEndian.Uint32(data[1+4*i:]))) }
	id, size := OutputID{number(0), number(1)}, number(2)
	if min(id.Shuffle, id.Map, size) < 0 || size > len(data)-header-crc32.Size {
		return bad
	}
	end := header + size
	if crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return bad
	}
	if data[0] != statusVersion {
		return fmt.Errorf("marshalled map status has version %d, and this build reads %d", data[0], statusVersion)
	}
	status := MapStatus{ID: id, Location: string(data[header:end])}
	if err := status.Index.UnmarshalBinary(data[end+crc32.Size:]); err != nil {
		return err
	}
	*s = status
	return nil
}
