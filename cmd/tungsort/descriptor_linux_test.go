package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort/internal/testkit"
)

// sortOnto sorts two lines in a process that has file as its descriptors 2 and 3, unless it is nil.
func sortOnto(t *testing.T, output string, file *os.File) error {
	cmd := process(t, "sort", "--sync", "-o", output)
	cmd.Stdin = strings.NewReader("b\na\n")
	if file != nil {
		cmd.Stderr, cmd.ExtraFiles = file, []*os.File{file}
	}
	return cmd.Run()
}

// openLog opens a new file that holds "0123456789", at offset 2.
func openLog(t *testing.T, flag int) *os.File {
	writeFile(t, "log", "0123456789")
	log, err := os.OpenFile("log", flag, 0)
	testkit.Must(t, err)
	t.Cleanup(func() { log.Close() })
	_, err = log.Seek(2, io.SeekStart)
	testkit.Must(t, err)
	return log
}

func procName(file *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd()) }

func TestDescriptorIsWrittenInPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Must(t, os.Symlink("/dev/fd", "directory"))
	testkit.Must(t, os.Symlink("directory/3", "link"))
	for _, name := range []string{"/dev/fd/3", "/dev/stderr", "/proc/self/fd/3", "/proc/thread-self/fd/3", "link", "directory/../fd/3"} {
		for flag, want := range map[int]string{os.O_APPEND: "0123456789a\nb\n!", 0: "01a\nb\n!789"} {
			log := openLog(t, os.O_WRONLY|flag)
			testkit.Must(t, sortOnto(t, name, log))
			_, err := log.WriteString("!")
			testkit.Must(t, err)
			if got := readFile(t, "log"); got != want {
				t.Errorf("%s: the log holds %q, want %q", name, got, want)
			}
		}
	}
}

func TestDescriptorOfAnotherProcess(t *testing.T) {
	t.Chdir(t.TempDir())
	for flag, want := range map[int]string{os.O_APPEND: "0123456789a\nb\n", 0: "01a\nb\n6789"} {
		testkit.Must(t, sortOnto(t, procName(openLog(t, os.O_WRONLY|flag)), nil))
		if got := readFile(t, "log"); got != want {
			t.Errorf("the log holds %q, want %q", got, want)
		}
	}

	// The shell's own offset moves on, since the command has inherited its descriptor.
	cmd := process(t, "sort")
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `exec 3>log; "$@" -o /proc/$$/fd/3; echo end >&3`, "sh"}, cmd.Args...)
	cmd.Stdin = strings.NewReader("b\na\n")
	if err := cmd.Run(); err != nil || readFile(t, "log") != "a\nb\nend\n" {
		t.Errorf("%v, and the log holds %q", err, readFile(t, "log"))
	}
}

func TestDescriptorOfADeletedFile(t *testing.T) {
	t.Chdir(t.TempDir())
	log := openLog(t, os.O_WRONLY|os.O_APPEND)
	testkit.Must(t, os.Remove("log"))
	testkit.Must(t, sortOnto(t, "/dev/fd/3", log))
	testkit.Must(t, sortOnto(t, procName(log), nil))
	if got, left := readFile(t, procName(log)), testkit.Names(t, "."); got != "0123456789a\nb\na\nb\n" || len(left) > 0 {
		t.Errorf("the file holds %q, and the directory %q", got, left)
	}
}

func TestDescriptorOfASocket(t *testing.T) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	testkit.Must(t, err)
	near, far := os.NewFile(uintptr(ends[0]), "near"), os.NewFile(uintptr(ends[1]), "far")
	defer near.Close()
	testkit.Must(t, sortOnto(t, "/dev/fd/3", far))
	testkit.Must(t, far.Close())
	if got, err := io.ReadAll(near); err != nil || string(got) != "a\nb\n" {
		t.Errorf("the socket gave %q, %v", got, err)
	}
}

func TestDescriptorThatCannotBeWrittenIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	log := openLog(t, os.O_RDONLY)
	for _, name := range []string{"/dev/fd/3", procName(log), "/dev/fd/999"} {
		var stderr bytes.Buffer
		cmd := process(t, "sort", "-o", name)
		cmd.Stdin, cmd.Stderr, cmd.ExtraFiles = strings.NewReader("1234567\n"), &stderr, []*os.File{log}
		if err := cmd.Run(); err == nil || !strings.Contains(stderr.String(), "not open for writing") || readFile(t, "log") != "0123456789" {
			t.Errorf("%s: %v, %q, and the log holds %q", name, err, &stderr, readFile(t, "log"))
		}
	}
}

// The Go runtime opens descriptors of its own, which a mistyped number must not reach.
func TestDescriptorThatWasNotInheritedIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	log := openLog(t, os.O_WRONLY)
	expect(t, scenario{args: fmt.Sprint("sort -o /dev/fd/", log.Fd()), stdin: "a\n", status: exitFailure, says: []string{"not open for writing"}})
	if got := readFile(t, "log"); got != "0123456789" {
		t.Errorf("the log holds %q", got)
	}
}
