package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"gocloud.dev/blob"

	"github.com/tungsort/tungsort/contrib/temporal/internal/lines"
)

// An object is an input as it was listed when the job began.
type object struct {
	Key     string
	Size    int64
	ModTime time.Time
	MD5     []byte // if the bucket has it
}

// isPlain reports whether an object can be split. Any other is read from its start, or refused then.
func (o object) isPlain(ctx context.Context, bucket *blob.Bucket) (bool, error) {
	if packing(o.Key) != "" {
		return false, nil
	}
	stored := &storedReader{ctx: ctx, bucket: bucket, object: o, request: headSize}
	defer stored.Close()
	head, err := io.ReadAll(io.LimitReader(stored, headSize))
	if err != nil {
		return false, stored.explain(err)
	}
	return isPlainText(o.Key, head), nil
}

// checkUnchanged refuses an object that is not as it was listed. After reading, it proves that all
// the bytes were of that version.
func (o object) checkUnchanged(ctx context.Context, bucket *blob.Bucket) error {
	now, err := bucket.Attributes(ctx, o.Key)
	if isMissing(err) {
		return refusef("%s was deleted while the job ran, or has a name that the bucket's driver changes", o.Key)
	}
	if err != nil {
		return err
	}
	// A listing may have fractions of a second where the header of an answer has none.
	sameTime := now.ModTime.Equal(o.ModTime) || now.ModTime.Equal(o.ModTime.Truncate(time.Second))
	sameSum := len(now.MD5) == 0 || len(o.MD5) == 0 || bytes.Equal(now.MD5, o.MD5)
	if now.Size != o.Size || !sameTime || !sameSum {
		return refusef("%s changed while the job ran", o.Key)
	}
	return nil
}

// A piece is the lines of an object that start at its bytes From to To-1.
type piece struct {
	Object   object
	From, To int64
}

func (p piece) isWhole() bool { return p.From == 0 && p.To == p.Object.Size }

const (
	// shortRead is enough for the rest of most lines.
	shortRead = 8 << 10
	// longRead is the size of each further request, for the rest of a long line.
	longRead = 256 << 10
)

// read passes the piece's lines to use, and then checks that the object has not changed.
func (p piece) read(ctx context.Context, bucket *blob.Bucket, use func(lines.Line) error) error {
	if err := p.scan(ctx, bucket, p.To-p.From+shortRead, use); err != nil {
		return err
	}
	return p.Object.checkUnchanged(ctx, bucket)
}

// scan passes the piece's lines to use, until that fails. Its first request is for so many bytes.
func (p piece) scan(ctx context.Context, bucket *blob.Bucket, request int64, use func(lines.Line) error) error {
	stored := &storedReader{ctx: ctx, bucket: bucket, object: p.Object, offset: lines.Start(p.From), request: request}
	defer stored.Close()
	text, to := io.Reader(stored), p.To
	if p.isWhole() {
		whole, err := openText(p.Object.Key, stored)
		if err != nil {
			return stored.explain(err)
		}
		defer whole.Close()
		text, to = whole, math.MaxInt64
	}
	for line, err := range lines.Read(text, p.From, to) {
		if err != nil {
			return stored.explain(err)
		}
		if err := use(line); err != nil {
			return err
		}
	}
	return nil
}

// storedReader reads an object from an offset to its end. It asks for ranges, so that the bucket does
// not send what nobody will read.
type storedReader struct {
	ctx     context.Context
	bucket  *blob.Bucket
	object  object
	offset  int64
	request int64 // the length of the next range

	body *blob.Reader // nil between ranges
	end  int64        // of body's range
	err  error        // the bucket's
}

func (r *storedReader) Read(p []byte) (int, error) {
	if r.err == nil {
		r.err = r.ctx.Err() // which the driver of directories ignores
	}
	if r.err == nil && r.body == nil && r.offset < r.object.Size {
		r.end, r.request = min(r.offset+r.request, r.object.Size), longRead
		r.body, r.err = r.bucket.NewRangeReader(r.ctx, r.object.Key, r.offset, r.end-r.offset, nil)
	}
	switch {
	case r.err != nil:
		return 0, r.err
	case r.body == nil:
		return 0, io.EOF
	}
	n, err := r.body.Read(p)
	r.offset += int64(n)
	switch {
	case err != io.EOF:
		r.err = err
	case r.offset != r.end:
		r.err = fmt.Errorf("the bucket sent a range that ends at byte %d, and not at %d", r.offset, r.end)
	default:
		r.Close()
	}
	return n, r.err
}

func (r *storedReader) Close() {
	if r.body != nil {
		r.body.Close()
		r.body = nil
	}
}

// explain tells apart the causes of a failed read: an object that has changed, a bucket that may work
// at the next attempt, and bytes that are no lines.
func (r *storedReader) explain(err error) error {
	changed := r.object.checkUnchanged(r.ctx, r.bucket)
	if _, ok := errors.AsType[refusal](changed); ok {
		return changed
	}
	if r.err != nil {
		return fmt.Errorf("read %s: %w", r.object.Key, r.err)
	}
	return refusef("%s: %w", r.object.Key, err)
}
