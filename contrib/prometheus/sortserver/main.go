// Command sortserver is an example of tungsort in a service. It sorts concurrent uploads under one
// pool and one disk, serves their partitions by sendfile, and exports metrics and spans. It has no
// authentication.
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

	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/spilldisk"
)

type settings struct {
	address, parent            string
	memory, maxDisk, maxUpload int64
	trace                      bool
}

func main() {
	var s settings
	flag.StringVar(&s.address, "address", "127.0.0.1:8080", "where to listen")
	flag.StringVar(&s.parent, "dir", os.TempDir(), "directory for spills and outputs, which are removed on exit")
	flag.Int64Var(&s.memory, "memory", 256<<20, "the pool's limit, in bytes")
	flag.Int64Var(&s.maxDisk, "max-disk", 16<<30, "the most that all spills hold together, in bytes")
	flag.Int64Var(&s.maxUpload, "max-upload", 1<<30, "the largest upload, in bytes")
	flag.BoolVar(&s.trace, "trace", false, "print OpenTelemetry spans on standard output")
	flag.Parse()
	if err := s.serve(); err != nil {
		log.Fatal(err)
	}
}

func (s settings) tracer() (trace.Tracer, error) {
	if !s.trace {
		return noop.Tracer{}, nil
	}
	exporter, err := stdouttrace.New()
	return sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter)).Tracer("sortserver"), err
}

func (s settings) serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	tracer, err := s.tracer()
	if err != nil {
		return err
	}
	pool, err := pagealloc.NewPool(s.memory)
	if err != nil {
		return err
	}
	defer pool.Close()
	dir, err := os.MkdirTemp(s.parent, "sortserver-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	disk, err := spilldisk.New(spilldisk.Options{Dirs: []string{dir}, Limit: s.maxDisk, Encrypt: true})
	if err != nil {
		return err
	}
	service := newService(resources{pool: pool, disk: disk, tracing: tracing{tracer}, dir: dir, maxUpload: s.maxUpload})
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return err
	}
	log.Printf("listening on http://%s", listener.Addr())

	// An upload holds memory, so a client that stalls must not keep it for ever.
	server := &http.Server{Handler: service, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 10 * time.Minute}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
