package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"gocloud.dev/blob"
)

// A marker says that an output is whole, and which objects it has.
type marker struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	Parts   []part `json:"parts"`
}

type part struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// checkEmpty allows only the job's own claim in its output directory.
func checkEmpty(ctx context.Context, bucket *blob.Bucket, p place) error {
	holder, err := readJSON[claim](ctx, bucket, p.claimKey())
	if err == nil && holder.ID != p.ID {
		return fmt.Errorf("%s is in use by workflow %s; if that has ended, delete all that is in it", p.Output, workflowID(holder.ID))
	}
	if err != nil && !isMissing(err) {
		return err
	}
	claimed, listed := err == nil, false
	for object, err := range list(ctx, bucket, p.Output) {
		if err != nil {
			return err
		}
		switch {
		case object.Key == p.claimKey():
			listed = true
		case !p.isClaimTemp(object.Key):
			return fmt.Errorf("the output directory is not empty: it has %s", object.Key)
		}
	}
	// The marker and the sweep go by listings too.
	if claimed && !listed {
		return fmt.Errorf("a listing of %q does not show what is written there: it may be a link, or have a name that the bucket changes", p.Output)
	}
	return nil
}

// isClaimTemp reports whether a key is the file in which a directory's driver writes a claim. That of a
// command that is losing the race, or that was killed, must not stop the job that has the claim.
func (p place) isClaimTemp(key string) bool {
	return strings.HasPrefix(key, p.claimKey()+".") && strings.HasSuffix(key, ".tmp")
}

// findParts returns the first n parts of a job, with their bytes in all.
func findParts(ctx context.Context, bucket *blob.Bucket, p place, n int) (parts []part, bytes int64, err error) {
	sizes := make(map[string]int64)
	for object, err := range list(ctx, bucket, p.Output+"part-") {
		if err != nil {
			return nil, 0, err
		}
		sizes[object.Key] = object.Size
	}
	for i := range n {
		size, ok := sizes[p.Output+p.partName(i)]
		if !ok {
			return nil, 0, refusef("%s was deleted while the job ran", p.Output+p.partName(i))
		}
		parts = append(parts, part{Name: p.partName(i), Bytes: size})
		bytes += size
	}
	return parts, bytes, nil
}

// markTask writes the marker, if the bucket has all that the reduce tasks wrote.
func (w *worker) markTask(ctx context.Context, j job, t task) (result outcome, err error) {
	parts, bytes, err := findParts(ctx, j.bucket, j.place, t.Parts)
	if err != nil {
		return outcome{}, err
	}
	if bytes != t.Bytes {
		return outcome{}, refusef("the parts have %d bytes, and the reduce tasks wrote %d", bytes, t.Bytes)
	}
	created, err := createJSON(ctx, j.bucket, j.place.markerKey(), marker{Version: layoutVersion, Job: j.place.ID, Parts: parts})
	if created {
		return outcome{created: j.place.markerKey()}, err
	}
	if err != nil {
		return outcome{}, err
	}
	marked, err := isMarked(ctx, j.bucket, j.place)
	if err == nil && !marked {
		err = refusef("something else has written %s", j.place.markerKey())
	}
	return outcome{}, err
}

// isMarked reports whether the directory's marker is this job's.
func isMarked(ctx context.Context, bucket *blob.Bucket, p place) (bool, error) {
	m, err := readMarker(ctx, bucket, p.markerKey())
	return m.Job == p.ID, err
}

// readMarker returns an empty marker if there is none, or if it is another program's.
func readMarker(ctx context.Context, bucket *blob.Bucket, key string) (marker, error) {
	m, err := readJSON[marker](ctx, bucket, key)
	if _, foreign := errors.AsType[refusal](err); foreign || isMissing(err) {
		return marker{}, nil
	}
	return m, err
}

func unmark(ctx context.Context, bucket *blob.Bucket, p place) error {
	marked, err := isMarked(ctx, bucket, p)
	if !marked {
		return err
	}
	return remove(ctx, bucket, p.markerKey())
}

// sweep ends a job in its bucket. It keeps so many parts and their marker, or with 0 nothing. It
// touches no other job's objects, and may run any number of times.
//
// An attempt that Temporal has given up on may still be writing. So the claim goes first, and each
// attempt looks at the claim after its last write: either the listing here sees the write, or the
// attempt sees that it is late and calls retract.
func sweep(ctx context.Context, bucket *blob.Bucket, p place, parts int) error {
	_, err := readClaim(ctx, bucket, p)
	if err == nil {
		err = remove(ctx, bucket, p.claimKey())
	}
	if _, notOurs := errors.AsType[refusal](err); err != nil && !notOurs {
		return err
	}
	keep := make(map[string]bool)
	for i := range parts {
		keep[p.Output+p.partName(i)] = true
	}
	removeRest := func() error {
		abortUploads(ctx, bucket, p)
		return removeUnder(ctx, bucket, p.Output, func(key string) bool { return p.owns(key) && !keep[key] })
	}
	if parts > 0 {
		return removeRest()
	}
	if err := unmark(ctx, bucket, p); err != nil {
		return err
	}
	if err := removeRest(); err != nil {
		return err
	}
	return unmark(ctx, bucket, p) // a late attempt may have written it, and then found the parts still there
}

// owns reports whether a key in the output directory is this job's.
func (p place) owns(key string) bool {
	return strings.Contains(strings.TrimPrefix(key, p.Output), p.ID)
}

// retract removes what an attempt wrote after its job had ended. created is the part or the marker that
// the attempt may have made, if any. That stays if the job succeeded with it.
func retract(ctx context.Context, bucket *blob.Bucket, t task, created string) error {
	p := t.Place
	abortUploads(ctx, bucket, p)
	if err := removeUnder(ctx, bucket, p.workDir(), p.owns); err != nil || created == "" {
		return err
	}
	if created == p.markerKey() {
		_, _, err := findParts(ctx, bucket, p, t.Parts)
		if _, incomplete := errors.AsType[refusal](err); incomplete {
			return unmark(ctx, bucket, p)
		}
		return err
	}
	marked, err := isMarked(ctx, bucket, p)
	if err != nil || marked {
		return err
	}
	return remove(ctx, bucket, created)
}
