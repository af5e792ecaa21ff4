// Sortservice sorts the CSV files that are posted to it, of any size, in 256 MiB for all requests together.
//
//	curl --data-binary @sales.csv 'localhost:8080/sort?key=city&key=price:num:desc'
package main

import (
	"errors"
	"log"
	"net/http"
	"time"

	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/unsafesort"
)

func main() {
	pool, err := pagealloc.NewPool(256 << 20)
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("POST /sort", sortHandler(pool))
	log.Fatal((&http.Server{Addr: "localhost:8080", ReadHeaderTimeout: time.Minute}).ListenAndServe())
}

func sortHandler(pool *pagealloc.Pool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		job := table.Job{Verb: table.Sort, Format: "csv"}
		for _, key := range r.URL.Query()["key"] {
			job.Keys = append(job.Keys, table.Column(key))
		}
		w.Header().Set("Content-Type", "text/csv")
		upload := []table.Input{{Name: "the upload", Reader: r.Body}}
		_, err := job.Run(r.Context(), upload, table.Output{Writer: w}, table.Options{Sorter: unsafesort.Options{Pool: pool}})
		switch {
		case errors.Is(err, table.ErrJob), errors.Is(err, table.ErrInput): // found before any row is written
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			log.Print(err)
			panic(http.ErrAbortHandler) // so that the rows so far cannot pass for all
		}
	}
}
