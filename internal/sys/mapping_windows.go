//go:build !race && !invariants

package sys

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func mapAnonymous(size int, _ bool) ([]byte, error) {
	start, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, start)), size), nil
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func unmap(b []byte) error { return windows.VirtualFree(address(b), 0, windows.MEM_RELEASE) }

// Commit readies a part of a mapping for use.
func Commit(b []byte) error {
	_, err := windows.VirtualAlloc(address(b), uintptr(len(b)), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err
}

// Decommit gives the memory behind a part of a mapping back to the system.
func Decommit(b []byte) {
	_ = windows.VirtualFree(address(b), uintptr(len(b)), windows.MEM_DECOMMIT) // fails only outside a mapping
}

// Poison marks freed memory, in builds that check invariants.
func Poison([]byte) {}
