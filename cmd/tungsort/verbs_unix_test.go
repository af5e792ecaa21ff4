//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
)

func withFewDescriptors(t *testing.T, args ...string) *exec.Cmd {
	cmd := process(t, args...)
	cmd.Path = "/bin/sh"
	cmd.Args = slices.Concat([]string{"sh", "-c", `ulimit -n 32 && exec "$@"`, "sh"}, cmd.Args)
	return cmd
}

func TestManyFilesWithFewDescriptors(t *testing.T) {
	t.Chdir(t.TempDir())
	const count = 300
	var keys strings.Builder
	for key := range count {
		fmt.Fprintf(&keys, "%03d\n", key)
	}
	split := withFewDescriptors(t, "split", "-k", "1", "-o", "{}")
	split.Stdin = strings.NewReader(keys.String() + keys.String())
	said, err := split.CombinedOutput()
	names := testkit.Names(t, ".")
	if err != nil || len(names) != count || readFile(t, "123") != "123\n123\n" {
		t.Fatalf("%v, %s, %d files", err, said, len(names))
	}
	merged, err := withFewDescriptors(t, append([]string{"sort", "--merge", "-u"}, names...)...).CombinedOutput()
	if err != nil || string(merged) != keys.String() {
		t.Errorf("%v, %s", err, merged)
	}
}

func TestInterruptWhileAVerbWaitsForInput(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, args := range []string{"join -k 1 /dev/null - -o out", "split -k 1 -o out/by/{}", "sort --merge - /dev/null -o out", "sort --check"} {
		cmd := process(t, strings.Fields(args+" -m 1M -T .")...)
		stdin, err := cmd.StdinPipe()
		testkit.Must(t, err)
		testkit.Must(t, cmd.Start())
		_, err = io.WriteString(stdin, strings.Repeat(strings.Repeat("x", 99)+"\n", 20000))
		testkit.Must(t, err)
		stopWith(t, cmd, syscall.SIGTERM)
	}
}

func TestInterruptWhileSplitWrites(t *testing.T) {
	t.Chdir(t.TempDir())
	cmd := process(t, "split", "-p", "16000000", "-o", "out/{}") // far more than it will have time for
	testkit.Must(t, cmd.Start())
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		staged, err := filepath.Glob("out/*/1000")
		testkit.Must(t, err)
		if len(staged) > 0 {
			break
		}
		if time.Since(start) > time.Minute {
			t.Fatal("too few files were begun")
		}
	}
	testkit.Must(t, cmd.Process.Signal(syscall.SIGTERM)) // twice, as GNU timeout does
	time.Sleep(2 * time.Millisecond)
	stopWith(t, cmd, syscall.SIGTERM)
}

func TestSplitKeepsTheModeOfAFileAndReplacesALink(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "a", "old")
	testkit.Must(t, os.Chmod("a", 0o640))
	writeFile(t, "elsewhere", "precious")
	testkit.Must(t, os.Symlink("elsewhere", "b"))
	testkit.Must(t, os.Symlink("nowhere", "c"))
	expect(t, scenario{args: "split -k 1 -o {}", stdin: "c\n", status: exitFailure, says: []string{"--force"}})
	succeed(t, "a\nb\n", "split", "-k", "1", "--force", "--beside", "-o", "{}")
	info, err := os.Stat("a")
	testkit.Must(t, err)
	if got := readFile(t, "a") + readFile(t, "b") + readFile(t, "elsewhere"); got != "a\nb\nprecious" || info.Mode() != 0o640 {
		t.Errorf("the files hold %q, and a has the mode %v", got, info.Mode())
	}
}

func TestMergeMayReplaceAnInputButNotAppendToIt(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "a", "1\n3\n")
	succeed(t, "2\n", "sort", "--merge", "a", "-", "-o", "a")
	appended, err := os.OpenFile("a", os.O_WRONLY|os.O_APPEND, 0)
	testkit.Must(t, err)
	defer appended.Close()
	cmd := process(t, "sort", "--merge", "a")
	var said strings.Builder
	cmd.Stdout = appended
	cmd.Stderr = &said
	if err := cmd.Run(); err == nil || !strings.Contains(said.String(), "with -o") || readFile(t, "a") != "1\n2\n3\n" {
		t.Errorf("%v, %s, and a holds %q", err, &said, readFile(t, "a"))
	}
}
