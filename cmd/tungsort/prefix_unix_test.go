//go:build unix

package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestShuffleLeavesAUsersFilesAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "iris.data", "mine\n")
	writeFile(t, "iris.meta", "mine too\n")
	refused := scenario{status: exitFailure, says: []string{"iris.data is in the way", "--force"}}
	refused.check(t, tungsort(t, "1\n", strings.Fields("shuffle -p 2 -o iris")...))
	if got := readFile(t, "iris.data") + readFile(t, "iris.meta"); got != "mine\nmine too\n" {
		t.Errorf("the files hold %q", got)
	}
	succeed(t, "1\n", strings.Fields("shuffle -p 2 -o iris --force")...)
	if got := testkit.Names(t, "."); !slices.Equal(got, []string{"iris.checksum.CRC32", "iris.data", "iris.index"}) {
		t.Errorf("the directory holds %q", got)
	}
}

func TestCommandsUnderAStrangersLock(t *testing.T) {
	t.Chdir(t.TempDir())
	succeed(t, "1\n", strings.Fields("shuffle -p 1 -o old")...)
	directory, err := os.Open(".")
	testkit.Must(t, err)
	defer directory.Close()
	testkit.Must(t, unix.Flock(int(directory.Fd()), unix.LOCK_EX))

	synctest.Test(t, func(t *testing.T) {
		(&scenario{want: "1\n"}).check(t, tungsort(t, "", "cat", "old"))
		succeed(t, "", "inspect", "old")

		shuffle := strings.Fields("shuffle -p 1 -o new")
		gaveUp := scenario{status: exitFailure, says: []string{"gave up waiting for the lock on .", "flock"}}
		gaveUp.check(t, tungsort(t, "2\n", shuffle...))

		time.AfterFunc(3*time.Second, func() { directory.Close() })
		waited := scenario{says: []string{"waiting for another program"}}
		waited.check(t, tungsort(t, "2\n", shuffle...))
	})
}

func TestCatAndInspectRefuseAFIFO(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Must(t, unix.Mkfifo("x.index", 0o600))
	for _, verb := range []string{"cat", "inspect"} {
		(&scenario{status: exitFailure, says: []string{"x.index", "not a regular file"}}).check(t, tungsort(t, "", verb, "x"))
	}
}

func TestInspectChecksFences(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS("../../partfile/testdata/v1-fences")))
	t.Chdir(dir)
	succeed(t, "", "inspect", "lz4")
	fences := []byte(readFile(t, "lz4.tungsort-fences"))
	fences[20]++
	writeFile(t, "lz4.tungsort-fences", string(fences))
	(&scenario{status: exitFailure, says: []string{"lz4.tungsort-fences"}}).check(t, tungsort(t, "", "inspect", "lz4"))
}
