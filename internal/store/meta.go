package store

import (
	"encoding/json"
	"fmt"
	"hash/crc32"

	"github.com/tungsort/tungsort/internal/errs"
)

const (
	// MaxMeta is the most bytes that a caller can keep with an output.
	MaxMeta     = 1 << 20
	maxMetaFile = 2 * MaxMeta
	metaVersion = 1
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

func marshalMeta(keyed bool, user []byte) ([]byte, error) {
	m := meta{Version: metaVersion, Keyed: keyed, User: user}
	m.CRC32 = m.sum()
	return json.Marshal(m)
}

func parseMeta(b []byte) (m meta, err error) {
	if err := json.Unmarshal(b, &m); err != nil {
		return m, errs.Corruptf("%w", err)
	}
	if m.CRC32 != m.sum() {
		return m, errs.Corruptf("its checksum differs")
	}
	if m.Version != metaVersion {
		return m, fmt.Errorf("output has format version %d, and this build reads %d", m.Version, metaVersion)
	}
	return m, nil
}
