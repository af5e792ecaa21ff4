package blobstore_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gocloud.dev/blob"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/contrib/internal/servers"
)

// behindDelay returns the URL of a way to a bucket on which each request waits first, and their count.
func behindDelay(b *testing.B, bucketURL string, delay time.Duration) (string, *atomic.Int64) {
	parsed, err := url.Parse(bucketURL)
	must(b, err)
	endpoint, err := url.Parse(parsed.Query().Get("endpoint"))
	must(b, err)
	proxy, requests := httputil.NewSingleHostReverseProxy(endpoint), new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		time.Sleep(delay)
		proxy.ServeHTTP(w, r)
	}))
	b.Cleanup(server.Close)
	return strings.Replace(bucketURL, endpoint.String(), server.URL, 1), requests
}

// The values do not compress, so the bytes that are counted are those on the wire.
func BenchmarkTypedFileOnS3(b *testing.B) {
	const count, valueSize = 500_000, 1000
	delayed, requests := behindDelay(b, servers.S3(b), 20*time.Millisecond)
	bucket, err := blob.OpenBucket(b.Context(), delayed)
	must(b, err)
	defer bucket.Close()
	pairs := sortedPairs(1, count, valueSize)
	must(b, commitPairs(b, bucket, "file", pairs, false))
	timeRequests := func(b *testing.B, read func()) {
		requests.Store(0)
		for b.Loop() {
			read()
		}
		b.ReportMetric(float64(requests.Load())/float64(b.N), "requests/op")
	}
	for _, budget := range []struct {
		name  string
		bytes int64
	}{{"default", 0}, {"16MiB", 16 << 20}, {"4MiB", 4 << 20}} {
		b.Run("scan-"+budget.name, func(b *testing.B) {
			b.SetBytes(count * valueSize)
			timeRequests(b, func() {
				f, err := tryOpen(b, bucket, "file", tungsort.OpenOptions{Memory: budget.bytes})
				must(b, err)
				i := 0
				for p, err := range f.All(b.Context()) {
					if err != nil || p != pairs[i] {
						b.Fatalf("pair %d is %.20q, %v", i, p, err)
					}
					i++
				}
				if i != count {
					b.Fatalf("%d pairs", i)
				}
			})
		})
	}
	b.Run("get", func(b *testing.B) {
		f, at := openTyped(b, bucket, "file"), 0
		get := func() {
			at = (at + 19_997) % count
			if value, _, err := f.Get(b.Context(), pairs[at].Key); err != nil || value != pairs[at].Value {
				b.Fatalf("got %.20q, %v", value, err)
			}
		}
		for range 50 { // which caches the fences
			get()
		}
		timeRequests(b, get)
	})
}
