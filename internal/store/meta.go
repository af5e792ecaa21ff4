package store

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/tungsort/tungsort/internal/errs"
)

const (
	// MaxMeta is the most bytes that a caller can keep with an output.
	MaxMeta     = 1 << 20
	maxMetaFile = 2 * MaxMeta

	// The index beside a meta of markedVersion ends in its mark. Only a keyed output has one, so that the
	// files of any other equal Spark's.
	unmarkedVersion = 1
	markedVersion   = 2
	// markPrefix is "\xffKEY" in the high half of a number, which no offset has since it is negative.
	markPrefix = -1<<56 | 'K'<<48 | 'E'<<40 | 'Y'<<32
)

// meta is the content of PREFIX.meta.
type meta struct {
	Version int    `json:"version"`
	Keyed   bool   `json:"keyed"`
	User    []byte `json:"user,omitempty"`
	CRC32   uint32 `json:"crc32"`
}

// sum tells damage that leaves the JSON valid from a later version.
func (m meta) sum() uint32 {
	return crc32.Update(crc32.ChecksumIEEE(fmt.Appendf(nil, "%d %t ", m.Version, m.Keyed)), crc32.IEEETable, m.User)
}

func newMeta(keyed bool, user []byte) meta {
	m := meta{Version: unmarkedVersion, Keyed: keyed, User: user}
	if keyed {
		m.Version = markedVersion
	}
	m.CRC32 = m.sum()
	return m
}

// mark is the number that must follow the offsets in the index, or 0 if none may. It ties the two files
// together, so that records with keys are never taken for plain ones, nor the reverse.
func (m meta) mark() int64 {
	if m.Version != markedVersion {
		return 0
	}
	return markPrefix | int64(m.CRC32)
}

func isMark(number int64) bool { return number>>32 == markPrefix>>32 }

func (m meta) writeTo(file io.Writer) error {
	content, err := json.Marshal(m)
	if err == nil {
		_, err = file.Write(content)
	}
	return err
}

func parseMeta(b []byte) (m meta, err error) {
	if err := json.Unmarshal(b, &m); err != nil {
		return m, errs.Corruptf("%w", err)
	}
	if m.CRC32 != m.sum() {
		return m, errs.Corruptf("its checksum differs")
	}
	if m.Version != unmarkedVersion && m.Version != markedVersion {
		return m, fmt.Errorf("output has format version %d, and this build reads up to %d", m.Version, markedVersion)
	}
	return m, nil
}
