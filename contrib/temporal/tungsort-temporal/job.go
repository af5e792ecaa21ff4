package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"gocloud.dev/blob"
)

// layoutVersion covers all that a job keeps in its bucket, and the meaning of its tasks.
const layoutVersion = 1

const (
	claimName  = "_RUNNING"
	markerName = "_SUCCESS"
)

// A place says where a job's objects are. It is all of the job that a task carries through Temporal.
type place struct {
	Bucket string // the URL of the output's bucket
	Output string // a directory, with its slash
	ID     string // is in the key of every object but the claim and the marker, so no two jobs write the same one
}

func (p place) claimKey() string  { return p.Output + claimName }
func (p place) markerKey() string { return p.Output + markerName }
func (p place) workDir() string   { return p.Output + "_work-" + p.ID + "/" }
func (p place) boundsKey() string { return p.workDir() + "bounds" }

func (p place) splitKey(n int) string  { return fmt.Sprintf("%ssplit-%05d", p.workDir(), n) }
func (p place) sampleKey(n int) string { return fmt.Sprintf("%ssample-%05d", p.workDir(), n) }
func (p place) partName(n int) string  { return fmt.Sprintf("part-%05d-%s.txt", n, p.ID) }

// A claim describes a job, and keeps others out of its output directory. It is in the bucket for as long
// as the job's tasks may write there.
type claim struct {
	Version     int
	ID          string
	InputBucket string
	Count       bool // reduce, and not sort
	Field       int  // the key's, from 1, or 0 for the whole line
	Delimiter   string
	PartSize    int64
	Maps        int
}

// key returns the part of a line by which it is sorted. A field that the line lacks is empty.
func (c claim) key(line []byte) []byte {
	if c.Field == 0 {
		return line
	}
	var field []byte
	for i, found := 0, true; i < c.Field; i++ {
		if !found {
			return nil
		}
		field, line, found = bytes.Cut(line, []byte(c.Delimiter))
	}
	return field
}

// A job is what a task works with.
type job struct {
	place  place
	claim  claim
	bucket *blob.Bucket
	inputs *blob.Bucket
}

var errNoClaim = errors.New("the job has ended, or this worker sees another bucket under the same URL")

// readClaim fails with errNoClaim unless the job at p holds the claim.
func readClaim(ctx context.Context, bucket *blob.Bucket, p place) (claim, error) {
	c, err := readJSON[claim](ctx, bucket, p.claimKey())
	switch {
	case isMissing(err) || err == nil && c.ID != p.ID:
		return claim{}, refusef("%s does not name this job: %w", p.claimKey(), errNoClaim)
	case err == nil && c.Version != layoutVersion:
		return claim{}, refusef("the job has version %d, and this worker runs version %d", c.Version, layoutVersion)
	}
	return c, err
}

// A refusal is an error that another attempt would meet again.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }
