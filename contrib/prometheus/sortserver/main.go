// Command sortserver is an example of tungsort in a service. It sorts concurrent uploads under one
// pool, serves their partitions by sendfile, and exports metrics. It has no authentication.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tungsort/tungsort/pagealloc"
)

func main() {
	address := flag.String("address", "127.0.0.1:8080", "where to listen")
	parent := flag.String("dir", os.TempDir(), "folder for spills and outputs, which are removed on exit")
	memory := flag.Int64("memory", 256<<20, "the pool's limit, in bytes")
	maxUpload := flag.Int64("max-upload", 1<<30, "the largest upload, in bytes")
	flag.Parse()
	if err := serve(*address, *parent, *memory, *maxUpload); err != nil {
		log.Fatal(err)
	}
}

func serve(address, parent string, memory, maxUpload int64) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	pool, err := pagealloc.NewPool(memory)
	if err != nil {
		return err
	}
	defer pool.Close()
	dir, err := os.MkdirTemp(parent, "sortserver-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("listening on http://%s", listener.Addr())

	// An upload holds memory, so a client that stalls must not keep it for ever.
	server := &http.Server{Handler: newService(pool, dir, maxUpload), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 10 * time.Minute}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
