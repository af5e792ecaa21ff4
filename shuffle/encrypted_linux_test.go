package shuffle

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/mergespill"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

// Every key starts with one mark, so fences have it too, and every value with the other.
const keyMark, valueMark = "a-known-key", "a-known-record"

// A spillSearch looks through the open files in a directory whenever a spill or a merge pass has ended.
type spillSearch struct {
	t                  *testing.T
	dir                string
	searched           int
	hasKeys, hasValues bool
}

func (s *spillSearch) Observe(_ context.Context, e unsafesort.Event) {
	if e.Path != s.dir || s.searched > 8<<20 {
		return
	}
	for _, name := range testkit.Names(s.t, "/proc/self/fd") {
		descriptor := filepath.Join("/proc/self/fd", name)
		if target, _ := os.Readlink(descriptor); !strings.HasPrefix(target, s.dir+"/") {
			continue
		}
		content, err := os.ReadFile(descriptor)
		must(s.t, err)
		s.searched += len(content)
		s.hasKeys = s.hasKeys || bytes.Contains(content, []byte(keyMark))
		s.hasValues = s.hasValues || bytes.Contains(content, []byte(valueMark))
	}
}

type spillingJob func(t *testing.T, opts unsafesort.Options, input []pair)

func spillingJobs() map[string]spillingJob {
	jobs := map[string]spillingJob{
		"by partition": func(t *testing.T, opts unsafesort.Options, input []pair) {
			s, err := unsafesort.New(t.Context(), opts)
			must(t, err)
			defer s.Close()
			for _, p := range input {
				must(t, s.Add(0, []byte(p.Key+p.Value)))
			}
		},
		"typed": func(t *testing.T, opts unsafesort.Options, input []pair) {
			s, err := tungsort.New(t.Context(), tungsort.String, tungsort.String, tungsort.Options{Memory: opts.Memory, Disk: opts.Disk, Observer: opts.Observer})
			must(t, err)
			defer s.Close()
			for _, p := range input {
				must(t, s.Add(p.Key, p.Value))
			}
		},
		"mergespill": mergeInPasses,
	}
	for _, kind := range writers {
		jobs[kind.String()] = func(t *testing.T, opts unsafesort.Options, input []pair) {
			m, _ := newManager(t, Options{Memory: smallBudget, Codec: opts.Codec, Disk: opts.Disk, Observer: opts.Observer})
			runMap(t, register(t, m, 1, spilling(kind, 2)), 0, input)
		}
	}
	return jobs
}

func mergeInPasses(t *testing.T, opts unsafesort.Options, input []pair) {
	s, err := unsafesort.NewKeySorter(t.Context(), unsafesort.KeyOptions{})
	must(t, err)
	defer s.Close()
	for _, p := range input[:20] {
		must(t, s.Add(0, []byte(p.Key), []byte(p.Value)))
	}
	prefix := filepath.Join(t.TempDir(), "in")
	_, err = s.Commit(t.Context(), prefix)
	must(t, err)
	file, err := partfile.Open(prefix)
	must(t, err)
	defer file.Close()
	var files []*partfile.File
	for range 100 {
		files = append(files, file)
	}
	_, err = collect(mergespill.Records(t.Context(), files, 0, 1, mergespill.Options{ByKey: true, Memory: opts.Memory, Disk: opts.Disk, Observer: opts.Observer}))
	must(t, err)
}

func TestNoSpillFileShowsARecordOrAKey(t *testing.T) {
	input := generate(1, 2000, 4000, 1000)
	for i, p := range input {
		input[i] = pair{Key: keyMark + p.Key, Value: valueMark + p.Value}
	}
	for name, job := range spillingJobs() {
		t.Run(name, func(t *testing.T) {
			for _, encrypt := range []bool{false, true} {
				search := &spillSearch{t: t, dir: t.TempDir()}
				disk := newDisk(t, spilldisk.Options{Dirs: []string{search.dir}, Encrypt: encrypt})
				job(t, unsafesort.Options{Memory: 1 << 20, Codec: partfile.None, Disk: disk, Observer: search}, input)
				if search.searched < 100<<10 || search.hasKeys == encrypt || search.hasValues == encrypt {
					t.Errorf("with Encrypt %t, %d bytes had keys: %t, and records: %t", encrypt, search.searched, search.hasKeys, search.hasValues)
				}
			}
		})
	}
}
