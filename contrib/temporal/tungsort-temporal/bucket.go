package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"
)

const (
	// uploadChunk is the size of an upload's requests. S3 takes 10,000 for one object.
	uploadChunk = 8 << 20
	// uploadGrace is how long a cancelled task waits for the answer to a write that it has sent.
	uploadGrace = 10 * time.Second
	// requestsAtOnce is how many small requests are under way where many are needed.
	requestsAtOnce = 16
)

// buckets keeps each bucket open, with its connections and credentials. The zero value works.
type buckets struct {
	mu    sync.Mutex
	byURL map[string]*blob.Bucket
}

func (b *buckets) open(ctx context.Context, address string) (*blob.Bucket, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bucket, ok := b.byURL[address]; ok {
		return bucket, nil
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	query := u.Query()
	switch u.Scheme {
	case fileblob.Scheme:
		// The driver would otherwise put a file of attributes beside each object, and its temporary files
		// in another directory, from which create could not link them.
		query.Set("metadata", "skip")
		query.Set("no_tmp_dir", "true")
		// Its listings find nothing in a directory that is named by a link.
		if target, err := filepath.EvalSymlinks(u.Path); err == nil && u.Host == "" {
			u.Path = filepath.ToSlash(target)
		}
	case s3blob.Scheme:
		// A range has no checksum of S3's, and the driver would log that for each one.
		query.Set("response_checksum_validation", "when_required")
	}
	u.RawQuery = query.Encode()
	bucket, err := blob.OpenBucket(context.WithoutCancel(ctx), u.String())
	if err != nil {
		return nil, err
	}
	if b.byURL == nil {
		b.byURL = make(map[string]*blob.Bucket)
	}
	b.byURL[address] = bucket
	return bucket, nil
}

func (b *buckets) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, bucket := range b.byURL {
		bucket.Close()
	}
}

func isMissing(err error) bool { return gcerrors.Code(err) == gcerrors.NotFound }

// isTaken reports whether a write failed because its object exists.
func isTaken(err error) bool { return gcerrors.Code(err) == gcerrors.FailedPrecondition }

// create streams a new object, which appears whole or not at all. If one has the key already it stays,
// write still runs to its end, and there is no error. created is true if the object may be this call's,
// which it can be after an error too.
func create(ctx context.Context, bucket *blob.Bucket, key, contentType string, write func(*bufio.Writer) error) (created bool, err error) {
	// This spares an upload that is sure to lose, and that some services would break off.
	exists, err := bucket.Exists(ctx, key)
	if err != nil {
		return false, err
	}
	if exists {
		return false, write(bufio.NewWriter(io.Discard))
	}

	// A request that was given up at once could still make its object, after the caller has tidied up.
	upload, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(uploadGrace, abandon) })
	defer stop()
	var temp *os.File // the driver's temporary file, if the bucket is a directory
	w, err := bucket.NewWriter(upload, key, &blob.WriterOptions{
		ContentType: contentType, IfNotExist: true, BufferSize: uploadChunk, MaxConcurrency: 2,
		BeforeWrite: func(as func(any) bool) error {
			as(&temp)
			return nil
		},
	})
	if err != nil {
		return false, err
	}
	buffered := bufio.NewWriterSize(w, 256<<10)
	err = write(buffered)
	if err == nil {
		err = cmp.Or(buffered.Flush(), ctx.Err())
	}
	if err == nil && temp != nil {
		created, err = linkAs(temp, path.Base(key))
	}
	if err != nil || temp != nil {
		abandon() // so that Close only deletes what was written
		w.Close()
		return created, err
	}
	err = w.Close()
	if isTaken(err) {
		return false, nil
	}
	return true, err
}

const jsonType = "application/json"

func createJSON[T any](ctx context.Context, bucket *blob.Bucket, key string, value T) (created bool, err error) {
	return create(ctx, bucket, key, jsonType, func(w *bufio.Writer) error { return json.NewEncoder(w).Encode(value) })
}

func readJSON[T any](ctx context.Context, bucket *blob.Bucket, key string) (value T, err error) {
	data, err := bucket.ReadAll(ctx, key)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, refusef("%s is damaged: %w", key, err)
	}
	return value, nil
}

// list yields the objects under a prefix, without the empty ones that some tools make to stand for directories.
func list(ctx context.Context, bucket *blob.Bucket, prefix string) iter.Seq2[*blob.ListObject, error] {
	return func(yield func(*blob.ListObject, error) bool) {
		for token, pageSize := blob.FirstPageToken, 1000; len(token) > 0; {
			page, next, err := bucket.ListPage(ctx, token, pageSize, &blob.ListOptions{Prefix: prefix})
			if err != nil {
				yield(nil, fmt.Errorf("list %q: %w", prefix, err))
				return
			}
			// A directory must fit in one page. Its driver walks a/z before a.txt, and can lose a.txt between two.
			if len(next) > 0 && isDirectory(bucket) {
				pageSize *= 8
				continue
			}
			for _, object := range page {
				isDirectory := object.Size == 0 && strings.HasSuffix(object.Key, "/")
				if !isDirectory && !yield(object, nil) {
					return
				}
			}
			token = next
		}
	}
}

// remove takes a missing object for a removed one.
func remove(ctx context.Context, bucket *blob.Bucket, key string) error {
	if err := bucket.Delete(ctx, key); !isMissing(err) {
		return err
	}
	return nil
}

// removeUnder removes the objects under a prefix whose keys are doomed.
func removeUnder(ctx context.Context, bucket *blob.Bucket, prefix string, doomed func(key string) bool) error {
	var keys []string
	for object, err := range list(ctx, bucket, prefix) {
		if err != nil {
			return err
		}
		if doomed(object.Key) {
			keys = append(keys, object.Key)
		}
	}
	err := requests(ctx, len(keys), func(ctx context.Context, i int) error { return remove(ctx, bucket, keys[i]) })
	if isDirectory(bucket) {
		for _, key := range keys {
			for dir := path.Dir(key); doomed(dir); dir = path.Dir(dir) {
				_ = bucket.Delete(ctx, dir) // which fails unless it is empty
			}
		}
	}
	return err
}

// requests calls do for 0 to n-1, several at once, until one fails.
func requests(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
