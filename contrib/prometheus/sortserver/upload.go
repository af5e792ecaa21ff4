package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"path/filepath"
	"strconv"

	"github.com/tungsort/tungsort/unsafesort"
)

const (
	maxPartitions = 1024
	maxLine       = 64 << 10
)

// A sort is the lines of one future output.
type sort struct {
	sorter     *unsafesort.KeySorter
	partitions int
	untrack    func()
}

// newSort returns a sort that frees its memory and its disk when ctx ends.
func (s *service) newSort(ctx context.Context, r *http.Request) (*sort, error) {
	partitions, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("partitions"), "1"))
	if err != nil || partitions < 1 || partitions > maxPartitions {
		return nil, refusal{http.StatusBadRequest, fmt.Sprintf("partitions must be 1 to %d", maxPartitions)}
	}
	sorter, err := unsafesort.NewKeySorter(ctx, unsafesort.KeyOptions{
		Options: unsafesort.Options{
			Partitions: partitions, Pool: s.pool, Observer: s.tracing, ReadOnce: true,
			Disk: s.disk, MaxDisk: s.disk.Stats().Limit / 2, // so that one sort cannot shut the others out
		},
	})
	if err != nil {
		return nil, err
	}
	return &sort{sorter, partitions, s.metrics.Track(sorter)}, nil
}

func (s *sort) close() {
	s.sorter.Close()
	s.untrack()
}

// upload sorts the body's lines within partitions, and answers with the path of the output.
func (s *service) upload(w http.ResponseWriter, r *http.Request) error {
	// The request's context ends when the client leaves, and the sorter's work with it.
	sort, err := s.newSort(r.Context(), r)
	if err != nil {
		return err
	}
	defer sort.close()
	if err := sort.addLines(sort.sorter.Add, http.MaxBytesReader(w, r.Body, s.maxUpload)); err != nil {
		return err
	}
	return s.commit(w, r, sort)
}

func (s *service) commit(w http.ResponseWriter, r *http.Request, sort *sort) error {
	id := rand.Text()
	prefix := filepath.Join(s.dir, id)
	if _, err := sort.sorter.Commit(r.Context(), prefix); err != nil {
		return err
	}
	s.mu.Lock()
	s.prefixes[id] = prefix
	s.mu.Unlock()
	created(w, "/outputs/"+id)
	return nil
}

func created(w http.ResponseWriter, path string) {
	w.Header().Set("Location", path)
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintln(w, path)
}

func (s *sort) addLines(add func(partition int, key, value []byte) error, body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxLine+len("\r\n"))
	lines.Split(scanLine)
	for lines.Scan() {
		if err := add(partitionOf(lines.Bytes(), s.partitions), lines.Bytes(), nil); err != nil {
			return err
		}
	}
	err := lines.Err()
	switch tooLarge, isTooLarge := errors.AsType[*http.MaxBytesError](err); {
	case err == nil:
		return nil
	case isTooLarge:
		return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("an upload has at most %d bytes", tooLarge.Limit)}
	case errors.Is(err, bufio.ErrTooLong):
		return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("a line has at most %d bytes", maxLine)}
	default:
		return refusal{http.StatusBadRequest, "the body is cut short"}
	}
}

// scanLine refuses a line over maxLine, whatever its end takes of the scanner's buffer.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if len(line) > maxLine {
		return 0, nil, bufio.ErrTooLong
	}
	return advance, line, err
}

func partitionOf(line []byte, partitions int) int {
	return int(crc32.ChecksumIEEE(line) % uint32(partitions))
}
