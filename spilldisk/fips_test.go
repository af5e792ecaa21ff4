// Go has no FIPS mode in these builds.
//go:build !purego && !(windows && 386)

package spilldisk_test

import (
	"crypto/fips140"
	"fmt"
	"testing"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/spilldisk"
)

func TestEncryptionWorksInFIPSOnlyMode(t *testing.T) {
	if !fips140.Enforced() {
		testkit.Rerun(t, "GODEBUG=fips140=only")
		return
	}
	disk, err := spilldisk.New(spilldisk.Options{Dirs: []string{t.TempDir()}, Encrypt: true})
	testkit.Must(t, err)
	s, err := tungsort.New(t.Context(), tungsort.String, tungsort.Empty, tungsort.Options{Memory: 1 << 20, Disk: disk})
	testkit.Must(t, err)
	defer s.Close()
	const count = 3000
	key := func(i int) string { return fmt.Sprintf("%01000d", i) }
	for _, i := range testkit.Rand(1).Perm(count) {
		testkit.Must(t, s.Add(key(i), struct{}{}))
	}
	read := 0
	for pair, err := range s.All(t.Context()) {
		if err != nil || pair.Key != key(read) {
			t.Fatalf("record %d differs: %v", read, err)
		}
		read++
	}
	if spilled := disk.Stats().Peak; read != count || spilled == 0 {
		t.Errorf("read %d of %d records, and spilled %d bytes", read, count, spilled)
	}
}
