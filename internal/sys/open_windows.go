package sys

import (
	"os"

	"golang.org/x/sys/windows"
)

// openForReading lets others rename and delete the file while it is open, which os.Open does not.
func openForReading(path string) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, pathError(OpOpen, path, err)
	}
	const shared = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, shared, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return os.Open(path) // which also knows directories and long paths, and words the error
	}
	return os.NewFile(uintptr(handle), path), nil
}
