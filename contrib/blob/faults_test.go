package blobstore_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"

	blobstore "github.com/tungsort/tungsort/contrib/blob"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/shuffle"
)

var errNetwork = errors.New("connection reset")

// A network stands between a storage and a bucket, and lets a test decide the fate of each request.
type network struct {
	driver.Bucket // nil, for the calls that a storage never makes
	to            *blob.Bucket
	// write and read, where they are set, are called in place of send and receive.
	write func(ctx context.Context, key string, send func() error) error
	read  func(key string, offset int64, body io.Reader) io.Reader
	// stall, if it is set, is called for a read, which then waits until its context ends.
	stall func()
}

func (n *network) Close() error                           { return nil }
func (n *network) As(any) bool                            { return false }
func (n *network) ErrorCode(err error) gcerrors.ErrorCode { return gcerrors.Code(err) }

func (n *network) Attributes(ctx context.Context, key string) (*driver.Attributes, error) {
	attributes, err := n.to.Attributes(ctx, key)
	if err != nil {
		return nil, err
	}
	return &driver.Attributes{Size: attributes.Size, ContentType: attributes.ContentType}, nil
}

func (n *network) Delete(ctx context.Context, key string, _ *driver.DeleteOptions) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return n.to.Delete(ctx, key)
}

type upload struct {
	bytes.Buffer
	finish func(content []byte) error
}

func (u *upload) Close() error { return u.finish(u.Bytes()) }

func (n *network) NewTypedWriter(ctx context.Context, key, contentType string, opts *driver.WriterOptions) (driver.Writer, error) {
	return &upload{finish: func(content []byte) error {
		send := func() error {
			return n.to.WriteAll(context.WithoutCancel(ctx), key, content, &blob.WriterOptions{ContentType: contentType, IfNotExist: opts.IfNotExist})
		}
		if n.write == nil {
			return send()
		}
		return n.write(ctx, key, send)
	}}, nil
}

type download struct {
	io.Reader
	source *blob.Reader
}

func (d download) Close() error { return d.source.Close() }
func (d download) As(any) bool  { return false }

func (d download) Attributes() *driver.ReaderAttributes {
	return &driver.ReaderAttributes{Size: d.source.Size()}
}

func (n *network) NewRangeReader(ctx context.Context, key string, offset, length int64, _ *driver.ReaderOptions) (driver.Reader, error) {
	if n.stall != nil {
		n.stall()
		<-ctx.Done()
		return nil, ctx.Err()
	}
	r, err := n.to.NewRangeReader(ctx, key, offset, length, nil)
	if err != nil {
		return nil, err
	}
	if n.read == nil {
		return download{r, r}, nil
	}
	return download{n.read(key, offset, r), r}, nil
}

// overNetwork runs test on a fake clock, with a handle that reaches the place through the network.
func overNetwork(t *testing.T, test func(t *testing.T, p place, n *network, h *handle)) {
	synctest.Test(t, func(t *testing.T) {
		p := placeIn(t, openBucket(t, "mem://"))
		n := &network{to: p.bucket}
		_, h := register(t, placeAt(t, blob.NewBucket(n), p.prefix), 1, shuffle.Options{Codec: partfile.None})
		test(t, p, n, h)
	})
}

func isCommit(key string) bool { return strings.HasSuffix(key, ".commit") }

func (n *network) onCommit(write func(send func() error) error) {
	n.write = func(_ context.Context, key string, send func() error) error {
		if isCommit(key) {
			return write(send)
		}
		return send()
	}
}

// checkCommitted reads as another machine would, and allows nothing in the bucket but that output.
func (p place) checkCommitted(t *testing.T, input []pair) {
	t.Helper()
	_, h := register(t, p, 1, shuffle.Options{})
	checkRead(t, h, 0, partitions, input)
	if keys := p.keys(t); len(keys) != 2 {
		t.Errorf("the bucket has %q", keys)
	}
}

func TestCommitOutlastsALostAnswer(t *testing.T) {
	var late func() error
	for name, write := range map[string]func(try int, send func() error) error{
		"answer lost":  func(_ int, send func() error) error { return errors.Join(send(), errNetwork) },
		"driver retry": func(_ int, send func() error) error { return errors.Join(send(), send()) },
		"request lost": func(try int, send func() error) error {
			if try == 1 {
				return errNetwork
			}
			return send()
		},
		"request overtaken by its retry": func(try int, send func() error) error {
			if try == 1 {
				late = send
				return errNetwork
			}
			return errors.Join(late(), send())
		},
	} {
		t.Run(name, func(t *testing.T) {
			overNetwork(t, func(t *testing.T, p place, n *network, h *handle) {
				tries, input := 0, generate(1, 50, 50)
				n.onCommit(func(send func() error) error {
					tries++
					return write(tries, send)
				})
				w := startMap(t, h, 0, input)
				if _, err := w.Commit(t.Context()); err != nil || w.Metrics().BytesWritten == 0 {
					t.Fatalf("the attempt does not know that it has won: %v", err)
				}
				p.checkCommitted(t, input)
			})
		})
	}
}

func TestDataStaysWhileTheCommitIsInDoubt(t *testing.T) {
	for _, arrives := range []string{"after the attempt has given up", "and cannot be read"} {
		t.Run("the commit arrives "+arrives, func(t *testing.T) {
			overNetwork(t, func(t *testing.T, p place, n *network, h *handle) {
				var late func() error
				n.onCommit(func(send func() error) error {
					late = send
					if arrives == "and cannot be read" {
						return errors.Join(send(), errNetwork)
					}
					return errNetwork
				})
				n.read = func(string, int64, io.Reader) io.Reader { return iotest.ErrReader(errNetwork) }
				input := generate(1, 50, 50)
				if _, err := startMap(t, h, 0, input).Commit(t.Context()); !errors.Is(err, errNetwork) || errors.Is(err, fs.ErrExist) {
					t.Fatalf("the error is %v", err)
				}
				_ = late() // which is refused if it has arrived already
				p.checkCommitted(t, input)
			})
		})
	}
}

func TestLoserWhoseAnswerIsLostCleansUp(t *testing.T) {
	overNetwork(t, func(t *testing.T, p place, n *network, h *handle) {
		_, rival := register(t, p, 1, shuffle.Options{})
		input := generate(1, 50, 50)
		n.onCommit(func(func() error) error {
			runMap(t, rival, 0, input)
			return errNetwork
		})
		runMap(t, h, 0, generate(2, 60, 50))
		p.checkCommitted(t, input)
	})
}

func TestFailedUploadLeavesNothing(t *testing.T) {
	overNetwork(t, func(t *testing.T, p place, n *network, h *handle) {
		n.write = func(_ context.Context, _ string, send func() error) error { return errors.Join(send(), errNetwork) }
		if _, err := startMap(t, h, 0, generate(1, 50, 50)).Commit(t.Context()); !errors.Is(err, errNetwork) {
			t.Errorf("the error is %v", err)
		}
		p.checkNothingStored(t)
	})
}

func TestCancelledStoreGivesUpOnASilentServer(t *testing.T) {
	for _, silentAtCommit := range []bool{false, true} {
		overNetwork(t, func(t *testing.T, _ place, n *network, h *handle) {
			n.write = func(ctx context.Context, key string, send func() error) error {
				if isCommit(key) != silentAtCommit {
					return send()
				}
				<-ctx.Done()
				return ctx.Err()
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			start := time.Now()
			_, err := startMap(t, h, 0, generate(1, 50, 50)).Commit(ctx)
			if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > 6*time.Second {
				t.Errorf("after %v the error is %v", time.Since(start), err)
			}
		})
	}
}

func TestCancelledUploadThatIsNeverAnsweredLeavesNothing(t *testing.T) {
	overNetwork(t, func(t *testing.T, p place, n *network, h *handle) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		n.write = func(ctx context.Context, _ string, send func() error) error {
			err := send()
			cancel()
			<-ctx.Done()
			return errors.Join(err, ctx.Err())
		}
		if _, err := startMap(t, h, 0, generate(1, 50, 50)).Commit(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("the error is %v", err)
		}
		p.checkNothingStored(t)
	})
}

func TestBrokenDownloadGoesOnFromTheVeryByte(t *testing.T) {
	overNetwork(t, func(t *testing.T, _ place, n *network, h *handle) {
		input := generate(1, 200, 500)
		status := runMap(t, h, 0, input)
		var received bytes.Buffer
		size := status.Index.Size(2)
		n.read = func(_ string, _ int64, body io.Reader) io.Reader {
			return io.MultiReader(io.TeeReader(io.LimitReader(body, size/3), &received), iotest.ErrReader(errNetwork))
		}
		checkRead(t, h, 2, 3, input)
		if int64(received.Len()) != size {
			t.Errorf("%d bytes were received for a partition of %d", received.Len(), size)
		}
	})
}

func TestRemoveClearsWhatKilledAttemptsLeft(t *testing.T) {
	p := placeIn(t, openBucket(t, directoryURL(t.TempDir())))
	m, h := register(t, p, 2, shuffle.Options{})
	runMap(t, h, 0, generate(1, 5, 5))
	doomed := []string{"shuffle_7/0.KILLED.data", "shuffle_7/1.KILLED.data", "shuffle_7/1.KILLED.data.18f4f240.tmp"}
	others := []string{"shuffle_7/10.OTHER.data", "shuffle_7/notes", "shuffle_70/0.commit"}
	for _, name := range slices.Concat(doomed, others) {
		must(t, p.bucket.WriteAll(t.Context(), p.prefix+name, []byte("x"), nil))
	}
	must(t, m.Unregister(t.Context(), shuffleID))
	if left := strings.ReplaceAll(strings.Join(p.keys(t), " "), p.prefix, ""); left != strings.Join(others, " ") {
		t.Errorf("the bucket has %s", left)
	}
}

func TestAPrefixIsRefusedUnlessRemoveWorksUnderIt(t *testing.T) {
	bucket := openBucket(t, directoryURL(t.TempDir()))
	for _, prefix := range []string{"/jobs/17/", "./jobs/", "jobs//17/", "jobs/./", "jobs/../17/", "jobs../", "jobs\n/"} {
		if _, err := blobstore.New(bucket, prefix, blobstore.Options{}); err == nil {
			t.Errorf("the prefix %q is taken", prefix)
		}
	}
	for _, prefix := range []string{"", ".", "..", "jobs/17-", ".jobs/a b+%2F#é/"} {
		p := placeAt(t, bucket, prefix)
		_, h := register(t, p, 1, shuffle.Options{})
		id := runMap(t, h, 0, generate(1, 5, 5)).ID
		must(t, p.Remove(t.Context(), id))
		if _, err := p.Status(t.Context(), id); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("under %q, the status of a removed output gives %v", prefix, err)
		}
	}
}

func TestBadArguments(t *testing.T) {
	bucket := openBucket(t, "mem://")
	for want, try := range map[string]func() (shuffle.Storage, error){
		"bucket is missing": func() (shuffle.Storage, error) { return blobstore.New(nil, "", blobstore.Options{}) },
		"not UTF-8":         func() (shuffle.Storage, error) { return blobstore.New(bucket, "\xff", blobstore.Options{}) },
		"at least 5 MiB": func() (shuffle.Storage, error) {
			return blobstore.New(bucket, "", blobstore.Options{PartSize: 1 << 20})
		},
	} {
		if _, err := try(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error that says %q, and got %v", want, err)
		}
	}
	_, local := register(t, builtIn(t), 1, shuffle.Options{})
	if _, err := placeIn(t, bucket).Fetch(t.Context(), runMap(t, local, 0, generate(1, 5, 5)), 0, 1); !errors.Is(err, shuffle.ErrMismatch) {
		t.Errorf("fetching by another storage's status: %v", err)
	}
}
