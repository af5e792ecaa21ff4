package blobstore_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gocloud.dev/blob"

	blobstore "github.com/tungsort/tungsort/contrib/blob"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/shuffle"
)

const racerVariable = "TUNGSORT_TEST_RACER"

// An emptyOutput has no bytes, and calls meanwhile during its upload.
type emptyOutput struct {
	shuffle.Output
	meanwhile func() error
}

func (o emptyOutput) WriteOutput(context.Context, io.Writer) (partfile.Index, error) {
	return emptyIndex(), o.meanwhile()
}

// emptyIndex is that of one empty partition.
func emptyIndex() (index partfile.Index) {
	marshalled := []byte{1, 3, 0, 1, 0}
	if err := index.UnmarshalBinary(binary.BigEndian.AppendUint32(marshalled, crc32.ChecksumIEEE(marshalled))); err != nil {
		panic(err)
	}
	return index
}

// race is a process that attempts one map task after another. In each upload it waits for a byte of its
// standard input. It prints the location of each output that wins, or "lost".
func race(url string) {
	ctx := context.Background()
	bucket, err := blob.OpenBucket(ctx, url)
	if err != nil {
		log.Fatal(err)
	}
	storage, err := blobstore.New(bucket, "", blobstore.Options{})
	if err != nil {
		log.Fatal(err)
	}
	output := emptyOutput{meanwhile: func() error {
		fmt.Println("uploading")
		_, err := os.Stdin.Read(make([]byte, 1))
		return err
	}}
	for mapID := 0; ; mapID++ {
		switch status, err := storage.Store(ctx, outputID(mapID), output); {
		case err == nil:
			fmt.Println(status.Location)
		case errors.Is(err, fs.ErrExist):
			fmt.Println("lost")
		case errors.Is(err, io.EOF):
			return
		default:
			log.Fatal(err)
		}
	}
}

func outputID(mapID int) shuffle.OutputID { return shuffle.OutputID{Shuffle: shuffleID, Map: mapID} }

// A racer is a child process that runs race.
type racer struct {
	*exec.Cmd
	input  io.WriteCloser
	output *bufio.Scanner
}

func startRacer(t *testing.T, url string) racer {
	t.Helper()
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), racerVariable+"="+url)
	child.Stderr = os.Stderr
	input, err := child.StdinPipe()
	must(t, err)
	output, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() }) // the test's context has killed it
	return racer{child, input, bufio.NewScanner(output)}
}

// allow lets that many uploads end.
func (r racer) allow(t *testing.T, uploads int) {
	t.Helper()
	_, err := r.input.Write(make([]byte, uploads))
	must(t, err)
}

func (r racer) nextLine(t *testing.T) string {
	t.Helper()
	if !r.output.Scan() {
		t.Fatal("the process has ended")
	}
	return r.output.Text()
}

// withSidecars makes the driver write a file of attributes beside each object, as it does by default.
func withSidecars(url string) string { return strings.TrimSuffix(url, "&metadata=skip") }

func TestOneProcessWinsInADirectory(t *testing.T) {
	const rounds = 300
	url := directoryURL(t.TempDir())
	p := placeAt(t, openBucket(t, url), "")
	racers := []racer{startRacer(t, url), startRacer(t, url), startRacer(t, withSidecars(url))}
	lines := func() (all []string) {
		for _, r := range racers {
			all = append(all, r.nextLine(t))
		}
		slices.Sort(all)
		return all
	}
	for mapID := range rounds {
		lines() // each is in its upload, and so has seen no commit
		for _, r := range racers {
			r.allow(t, 1)
		}
		outcomes := lines()
		winner, err := p.Status(t.Context(), outputID(mapID))
		if !slices.Equal(outcomes, []string{"lost", "lost", winner.Location}) {
			t.Fatalf("the processes say %q, and the commit names %q: %v", outcomes, winner.Location, err)
		}
	}
	for _, r := range racers {
		must(t, r.input.Close())
		r.nextLine(t)
		must(t, r.Wait())
	}
	if keys := p.keys(t); len(keys) != 2*rounds {
		t.Errorf("the directory has %d objects for %d outputs", len(keys), rounds)
	}
}

func TestAKilledProcessLeavesWholeCommits(t *testing.T) {
	const maps = 200
	random := testkit.Rand(1)
	for range 20 {
		url := directoryURL(t.TempDir())
		p, r := placeAt(t, openBucket(t, url), ""), startRacer(t, url)
		r.allow(t, maps-1)
		r.nextLine(t)
		r.nextLine(t) // the first task has committed
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		must(t, r.Process.Kill())
		_ = r.Wait() // it reports the kill

		var ids []shuffle.OutputID
		keys := p.keys(t)
		for mapID := range maps {
			ids = append(ids, outputID(mapID))
			status, err := p.Status(t.Context(), outputID(mapID))
			absent := mapID > 0 && errors.Is(err, fs.ErrNotExist)
			if !absent && (err != nil || !slices.Contains(keys, status.Location)) {
				t.Fatalf("map task %d names %q among %q: %v", mapID, status.Location, keys, err)
			}
		}
		must(t, p.Remove(t.Context(), ids...))
		p.checkEmpty(t)
	}
}

// An NFS client can say from its cache that a name is free. So does a stat of a dangling symbolic link.
func TestACommitReplacesNoNameThatLooksFree(t *testing.T) {
	dir := t.TempDir()
	commit := filepath.Join(dir, "shuffle_7", "0.commit")
	must(t, os.Mkdir(filepath.Dir(commit), 0o700))
	if err := os.Symlink("missing", commit); err != nil {
		t.Skip("this test needs symbolic links:", err)
	}
	p := placeAt(t, openBucket(t, directoryURL(dir)), "")
	if _, err := p.Store(t.Context(), outputID(0), emptyOutput{meanwhile: func() error { return nil }}); err == nil {
		t.Error("the attempt has won")
	}
	if _, err := os.Readlink(commit); err != nil {
		t.Errorf("the name was replaced: %v", err)
	}
}

// An NFS client that sends a link again is told that the name is taken, by the attempt's own commit.
func TestAnAttemptWinsWithACommitThatIsAlreadyItsOwn(t *testing.T) {
	p := placeAt(t, openBucket(t, directoryURL(t.TempDir())), "")
	own := shuffle.MapStatus{ID: outputID(0), Index: emptyIndex()}
	status, err := p.Store(t.Context(), own.ID, emptyOutput{meanwhile: func() error {
		name, _, _ := strings.Cut(p.keys(t)[0], ".data") // of the driver's temporary file
		own.Location = name + ".data"
		marshalled, err := own.MarshalBinary()
		must(t, err)
		return p.bucket.WriteAll(t.Context(), p.commitKey(own), summed(append([]byte("TSCOMMIT\x00\x00\x00\x01"), marshalled...)), nil)
	}})
	must(t, err)
	if keys := p.keys(t); status.Location != own.Location || !slices.Equal(keys, []string{own.Location, p.commitKey(own)}) {
		t.Errorf("the output is at %q, and the directory has %q", status.Location, keys)
	}
}
