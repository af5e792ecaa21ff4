package main

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"strconv"

	"github.com/tungsort/tungsort/partfile"
)

var (
	errNoOutput    = refusal{http.StatusNotFound, "no such output"}
	errNoPartition = refusal{http.StatusNotFound, "no such partition"}
)

func (s *service) open(id string) (*partfile.File, error) {
	s.mu.Lock()
	prefix, ok := s.prefixes[id]
	s.mu.Unlock()
	if !ok {
		return nil, errNoOutput
	}
	f, err := partfile.Open(prefix)
	if errors.Is(err, fs.ErrNotExist) { // it was removed just now
		return nil, errNoOutput
	}
	return f, err
}

// index serves what a client needs for [partfile.Decode].
func (s *service) index(w http.ResponseWriter, r *http.Request) error {
	f, err := s.open(r.PathValue("id"))
	if err != nil {
		return err
	}
	defer f.Close()
	index, err := f.Index().MarshalBinary()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(index) // fails only if the client has left
	return nil
}

// partition serves stored bytes, which go from the page cache to the socket.
func (s *service) partition(w http.ResponseWriter, r *http.Request) error {
	f, err := s.open(r.PathValue("id"))
	if err != nil {
		return err
	}
	defer f.Close()
	p, err := strconv.Atoi(r.PathValue("partition"))
	if err != nil || p < 0 || p >= f.Index().Partitions() {
		return errNoPartition
	}
	// Without a length the response would be chunked, and that rules out sendfile.
	w.Header().Set("Content-Length", strconv.FormatInt(f.Index().Size(p), 10))
	w.Header().Set("Content-Type", "application/octet-stream")
	if _, err := f.CopyTo(r.Context(), w, p, p+1); err != nil {
		panic(http.ErrAbortHandler) // too late for a status
	}
	return nil
}

func (s *service) remove(w http.ResponseWriter, r *http.Request) error {
	s.mu.Lock()
	prefix, ok := s.prefixes[r.PathValue("id")]
	delete(s.prefixes, r.PathValue("id"))
	s.mu.Unlock()
	if !ok {
		return errNoOutput
	}
	// The id is gone, so the files must go even if the client leaves.
	if err := partfile.Remove(context.WithoutCancel(r.Context()), prefix); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
