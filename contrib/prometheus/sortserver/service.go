package main

import (
	"errors"
	"log"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	promsort "github.com/tungsort/tungsort/contrib/prometheus"
	"github.com/tungsort/tungsort/pagealloc"
)

type service struct {
	pool      *pagealloc.Pool
	metrics   *promsort.Collector
	dir       string
	maxUpload int64

	// prefixes has the output of each id that was handed out. A client's text is only ever looked
	// up here, and never becomes part of a path.
	mu       sync.Mutex
	prefixes map[string]string
}

func newService(pool *pagealloc.Pool, dir string, maxUpload int64) http.Handler {
	s := &service{pool: pool, metrics: promsort.NewCollector(pool), dir: dir, maxUpload: maxUpload, prefixes: map[string]string{}}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.metrics)
	mux := http.NewServeMux()
	mux.Handle("POST /outputs", handler(s.upload))
	mux.Handle("GET /outputs/{id}", handler(s.index))
	mux.Handle("GET /outputs/{id}/{partition}", handler(s.partition))
	mux.Handle("DELETE /outputs/{id}", handler(s.remove))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}

// A refusal is an error that the client can mend.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

// A handler returns an error only before it has written anything.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	switch refused, isRefusal := errors.AsType[refusal](err); {
	case err == nil:
	case isRefusal:
		http.Error(w, refused.reason, refused.status)
	case errors.Is(err, pagealloc.ErrBudget):
		w.Header().Set("Retry-After", "1")
		http.Error(w, "the pool has no room for another sort", http.StatusServiceUnavailable)
	case r.Context().Err() != nil:
		panic(http.ErrAbortHandler)
	default:
		log.Printf("%s: %v", r.Pattern, err)
		http.Error(w, "internal error", http.StatusInternalServerError)
	}
}
