//go:build !portable

package partfile_test

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
)

// sendfileOnly is a connection that refuses what package net would copy through a buffer.
type sendfileOnly struct{ *net.TCPConn }

var errBuffered = errors.New("not sent by sendfile")

func (sendfileOnly) Write([]byte) (int, error) { return 0, errBuffered }

func (c sendfileOnly) ReadFrom(r io.Reader) (int64, error) {
	if limited, ok := r.(*io.LimitedReader); ok {
		if _, ok := limited.R.(*os.File); ok {
			return c.TCPConn.ReadFrom(r)
		}
	}
	return 0, errBuffered
}

func TestServingARemovedOutputToSeveralSockets(t *testing.T) {
	t.Cleanup(testkit.Leaks(t))
	s := newSample(partfile.LZ4, partfile.CRC32, true, 2000).withLongRecord()
	prefix := s.commit(t)
	file := open(t, prefix)
	testkit.Must(t, partfile.Remove(t.Context(), prefix))

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testkit.Must(t, err)
	defer listener.Close()
	var running sync.WaitGroup
	defer running.Wait()
	for from := range partitions {
		client, err := net.Dial("tcp", listener.Addr().String())
		testkit.Must(t, err)
		server, err := listener.AcceptTCP()
		testkit.Must(t, err)
		running.Go(func() {
			defer server.Close()
			if _, err := file.CopyTo(t.Context(), sendfileOnly{server}, from, partitions); err != nil {
				t.Error(err)
			}
		})
		running.Go(func() {
			defer client.Close()
			wantRecords(t, partfile.Decode(t.Context(), client, file.Index(), from, partitions), s.between(from, partitions))
		})
	}
}
