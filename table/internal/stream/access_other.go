//go:build !unix

package stream

import (
	"os"

	"github.com/tungsort/tungsort/internal/sys"
)

// copyAccess gives a new file the mode of old.
func copyAccess(file *sys.File, old *os.File) error {
	info, err := old.Stat()
	if err != nil {
		return err
	}
	return file.Chmod(info.Mode().Perm())
}
