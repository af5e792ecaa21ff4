package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

const testMaxUpload, testMaxDisk = 4 << 20, 20 << 20

func TestMain(m *testing.M) { testkit.Main(m) }

// A client talks to a service on loopback.
type client struct {
	*testing.T
	server *httptest.Server
	pool   *pagealloc.Pool
	dir    string
	disk   *spilldisk.Disk
	spans  *tracetest.SpanRecorder
}

func start(t *testing.T) client {
	pool, err := pagealloc.NewPool(6 << 20)
	testkit.Must(t, err)
	t.Cleanup(func() { pool.Close() })
	dir := t.TempDir()
	disk, err := spilldisk.New(spilldisk.Options{Dirs: []string{dir}, Limit: testMaxDisk, Encrypt: true})
	testkit.Must(t, err)
	spans := tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("test")
	server := httptest.NewServer(newService(resources{pool: pool, disk: disk, tracing: tracing{tracer}, dir: dir, maxUpload: testMaxUpload}))
	t.Cleanup(server.Close)
	return client{t, server, pool, dir, disk, spans}
}

// do returns the body of a response, which must have the given status.
func (c client) do(ctx context.Context, method, path string, body io.Reader, status int) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.server.URL+strings.TrimSpace(path), body)
	if err != nil {
		return nil, err
	}
	response, err := c.server.Client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != status {
		err = fmt.Errorf("%s %s: %s, %.100q; want %d", method, path, response.Status, text, status)
	}
	return text, err
}

func (c client) must(method, path, body string, status int) []byte {
	c.Helper()
	text, err := c.do(c.Context(), method, path, strings.NewReader(body), status)
	testkit.Must(c, err)
	return text
}

func (c client) await(what string, happened func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (c client) wantNothingLeft() {
	c.Helper()
	c.await("the pool is empty", func() bool { return c.pool.Stats().Accounts == 0 && c.pool.Stats().Used == 0 })
	c.await("the disk is empty", func() bool { return c.disk.Stats().Used == 0 })
	if names := testkit.Names(c, c.dir); len(names) > 0 {
		c.Errorf("files are left: %v", names)
	}
}

func randomLines(seed uint64, count int) []string {
	lines, r := make([]string, count), testkit.Rand(seed)
	for i := range lines {
		lines[i] = fmt.Sprintf("%x %080d", r.Uint64(), i)
	}
	return lines
}

func TestConcurrentUploadsComeBackSorted(t *testing.T) {
	const uploads, partitions, count = 4, 3, 40_000
	c := start(t)
	var group errgroup.Group
	var paths [uploads][]byte
	for i := range paths {
		group.Go(func() (err error) {
			body := strings.NewReader(strings.Join(randomLines(uint64(i), count), "\n"))
			paths[i], err = c.do(t.Context(), http.MethodPost, fmt.Sprint("/outputs?partitions=", partitions), body, http.StatusCreated)
			return err
		})
	}
	testkit.Must(t, group.Wait())
	for i := range paths {
		path := strings.TrimSpace(string(paths[i]))
		var index partfile.Index
		testkit.Must(t, index.UnmarshalBinary(c.must(http.MethodGet, path, "", http.StatusOK)))
		for p := range partitions {
			stored := c.must(http.MethodGet, fmt.Sprint(path, "/", p), "", http.StatusOK)
			var got []string
			for record, err := range partfile.Decode(t.Context(), bytes.NewReader(stored), index, p, p+1) {
				testkit.Must(t, err)
				got = append(got, string(record.Key))
			}
			want := slices.DeleteFunc(randomLines(uint64(i), count), func(line string) bool { return partitionOf([]byte(line), partitions) != p })
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Errorf("upload %d, partition %d: its %d lines are not the %d sorted ones", i, p, len(got), len(want))
			}
		}
		c.must(http.MethodDelete, path, "", http.StatusNoContent)
		c.must(http.MethodGet, path, "", http.StatusNotFound)
	}
	c.wantNothingLeft()
	metrics := c.must(http.MethodGet, "/metrics", "", http.StatusOK)
	if want := fmt.Sprintf("\ntungsort_sorter_records_total %d\n", uploads*count); !bytes.Contains(metrics, []byte(want)) {
		t.Errorf("the metrics lack %q:\n%s", want, metrics)
	}
}

func TestAFullPoolTurnsWorkAway(t *testing.T) {
	c := start(t)
	everything, err := c.pool.Open(t.Context(), pagealloc.AccountOptions{Min: c.pool.Stats().Limit})
	testkit.Must(t, err)
	c.must(http.MethodPost, "/outputs", "b\na\n", http.StatusServiceUnavailable)
	everything.Close()
	c.must(http.MethodPost, "/outputs", "b\na\n", http.StatusCreated)
}

func TestWorkStopsWhenTheClientLeaves(t *testing.T) {
	c := start(t)
	// This leaves the upload too little room to go without spilling.
	most, err := c.pool.Open(t.Context(), pagealloc.AccountOptions{Min: 4 << 20})
	testkit.Must(t, err)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	stalled, resume := io.Pipe()
	context.AfterFunc(ctx, func() { resume.CloseWithError(ctx.Err()) })
	var upload errgroup.Group
	upload.Go(func() error {
		body := io.MultiReader(strings.NewReader(strings.Join(randomLines(1, 40_000), "\n")), stalled)
		_, err := c.do(ctx, http.MethodPost, "/outputs", body, http.StatusCreated)
		return err
	})
	spilled := regexp.MustCompile(`\ntungsort_sorter_spills_total [1-9]`)
	c.await("the upload spills", func() bool { return spilled.Match(c.must(http.MethodGet, "/metrics", "", http.StatusOK)) })
	leave()
	if upload.Wait() == nil {
		t.Error("an abandoned upload succeeded")
	}
	most.Close()
	c.wantNothingLeft()
}

func TestBadUploadsAreRefused(t *testing.T) {
	c := start(t)
	for _, partitions := range []string{"0", "-1", "1025", "x"} {
		c.must(http.MethodPost, "/outputs?partitions="+partitions, "a\n", http.StatusBadRequest)
	}
	c.must(http.MethodPost, "/outputs", strings.Repeat("1234567\n", testMaxUpload/8)+"x", http.StatusRequestEntityTooLarge)
	c.must(http.MethodPost, "/outputs", strings.Repeat("x", maxLine+1), http.StatusRequestEntityTooLarge)
	c.wantNothingLeft()
}

func TestALineOfTheLargestSizeIsTaken(t *testing.T) {
	c := start(t)
	for _, end := range []string{"", "\n", "\r\n"} {
		c.must(http.MethodPost, "/outputs", strings.Repeat("x", maxLine)+end, http.StatusCreated)
	}
}

func TestOnlyIDsThatWereHandedOutAreServed(t *testing.T) {
	c := start(t)
	other, err := unsafesort.New(t.Context(), unsafesort.Options{})
	testkit.Must(t, err)
	defer other.Close()
	_, err = other.Commit(t.Context(), filepath.Join(c.dir, "other"))
	testkit.Must(t, err)
	for _, id := range []string{"other", "..%2F" + filepath.Base(c.dir) + "%2Fother"} {
		c.must(http.MethodGet, "/outputs/"+id+"/0", "", http.StatusNotFound)
		c.must(http.MethodDelete, "/outputs/"+id, "", http.StatusNotFound)
	}
	path := strings.TrimSpace(string(c.must(http.MethodPost, "/outputs", "", http.StatusCreated)))
	c.must(http.MethodGet, path+"/0", "", http.StatusOK)
	for _, partition := range []string{"1", "-1", "x"} {
		c.must(http.MethodGet, path+"/"+partition, "", http.StatusNotFound)
	}
}
