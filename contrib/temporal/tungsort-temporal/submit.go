package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/docker/go-units"
	"go.temporal.io/sdk/client"
)

// Each task carries the output's URL and directory through the history, and S3's keys have 1,024 bytes.
const (
	maxURL       = 1000
	maxDirectory = 500
)

// These bound splits and parts. An upload holds 78 GiB, which leaves room for a part that comes out large.
const (
	minSize = 1 << 10
	maxSize = 16 << 30
)

// A request is what the commands sort and reduce are asked to do.
type request struct {
	count                         bool
	bucket, outputBucket          string
	input, output                 string
	field                         int
	delimiter                     string
	splitSize, partSize           int64
	heartbeatTimeout, taskTimeout time.Duration
}

func (r request) check() error {
	input, output := directoryOf(r.input), directoryOf(r.output)
	switch {
	case input != "" && !isValidPrefix(input):
		return fmt.Errorf("the input %q is no name in a bucket, such as logs/2024", r.input)
	case !isValidPrefix(output):
		return fmt.Errorf("the output %q is no directory in a bucket, such as sorted/2024", r.output)
	case r.bucket == r.outputBucket && (strings.HasPrefix(input, output) || strings.HasPrefix(output, input)):
		return fmt.Errorf("the input %q and the output %q overlap", r.input, r.output)
	case len(r.outputBucket) > maxURL || len(output) > maxDirectory:
		return fmt.Errorf("the output's URL is limited to %d bytes, and its directory to %d", maxURL, maxDirectory)
	case r.field < 0:
		return errors.New("--key counts fields from 1")
	case utf8.RuneCountInString(r.delimiter) != 1 || !utf8.ValidString(r.delimiter) || strings.ContainsAny(r.delimiter, "\r\n"):
		return errors.New(`--delimiter must be one character that ends no line, or \t`)
	case min(r.splitSize, r.partSize) < minSize || max(r.splitSize, r.partSize) > maxSize:
		return fmt.Errorf("--split-size and --part-size must be from %s to %s", units.BytesSize(minSize), units.BytesSize(maxSize))
	case min(r.heartbeatTimeout, r.taskTimeout) < 3*minHeartbeat:
		return fmt.Errorf("--heartbeat-timeout and --task-timeout must be at least %v", 3*minHeartbeat)
	}
	return nil
}

func isValidPrefix(prefix string) bool {
	return prefix != "./" && fs.ValidPath(strings.TrimSuffix(prefix, "/"))
}

// submit plans a job, starts its workflow and follows it to its end. If ctx ends first, it cancels the
// job and waits for the sweep.
func submit(ctx context.Context, service serviceOptions, r request, messages io.Writer) error {
	r.outputBucket = cmp.Or(r.outputBucket, r.bucket)
	if err := r.check(); err != nil {
		return err
	}
	var open buckets
	defer open.close()
	j, splits, err := r.plan(ctx, &open, messages)
	if err != nil {
		return err
	}
	c, err := service.dial(ctx)
	if err != nil {
		return err
	}
	defer c.Close()

	// A request that was interrupted could still take effect after the sweep.
	lasting := context.WithoutCancel(ctx)
	var started client.WorkflowRun
	err = cmp.Or(j.prepare(lasting, splits), ctx.Err())
	if err == nil {
		o := order{Place: j.place, Maps: len(splits), HeartbeatTimeout: r.heartbeatTimeout, TaskTimeout: r.taskTimeout}
		start := client.StartWorkflowOptions{ID: workflowID(j.place.ID), TaskQueue: service.queue, WorkflowTaskTimeout: r.heartbeatTimeout}
		started, err = c.ExecuteWorkflow(lasting, start, workflowName, o)
	}
	if err != nil {
		// A workflow that has started after all finds no claim, and fails.
		return errors.Join(err, sweep(lasting, j.bucket, j.place, 0))
	}
	fmt.Fprintln(messages, "started workflow", started.GetID())

	result, err := follow(ctx, c, started, messages)
	if err != nil {
		return err
	}
	report(messages, j.place, result)
	return nil
}

// plan makes a job of a request, and writes nothing.
func (r request) plan(ctx context.Context, open *buckets, messages io.Writer) (j job, splits []split, err error) {
	j.place = place{Bucket: r.outputBucket, Output: directoryOf(r.output), ID: strings.ToLower(rand.Text()[:16])}
	j.inputs, err = open.open(ctx, r.bucket)
	if err == nil {
		j.bucket, err = open.open(ctx, r.outputBucket)
	}
	if err == nil {
		_, err = j.storage() // which refuses some names, as it would in every task
	}
	if err == nil {
		err = checkEmpty(ctx, j.bucket, j.place)
	}
	if err != nil {
		return job{}, nil, err
	}
	input, err := listInputs(ctx, j.inputs, r.input)
	if err != nil {
		return job{}, nil, err
	}
	if len(input.hidden) > 0 {
		fmt.Fprintf(messages, "hidden objects left out: %d, such as %q\n", len(input.hidden), input.hidden[0])
	}
	if len(input.strays) > 0 {
		fmt.Fprintf(messages, "parts left out, since %s does not list them: %d, such as %q\n", markerName, len(input.strays), input.strays[0])
	}
	splits, err = planSplits(ctx, j.inputs, input.objects, r.splitSize, r.partSize)
	if err != nil {
		return job{}, nil, err
	}
	fmt.Fprintf(messages, "input: %s, objects: %d, map tasks: %d\n", units.BytesSize(float64(storedBytes(input.objects))), len(input.objects), len(splits))
	j.claim = claim{
		Version: layoutVersion, ID: j.place.ID, InputBucket: r.bucket,
		Count: r.count, Field: r.field, Delimiter: r.delimiter, PartSize: r.partSize, Maps: len(splits),
	}
	return j, splits, nil
}

// prepare claims the output directory, and puts there all that the tasks need to know. After an error,
// sweep must follow.
func (j job) prepare(ctx context.Context, splits []split) error {
	if _, err := createJSON(ctx, j.bucket, j.place.claimKey(), j.claim); err != nil {
		return err
	}
	// Another job may have taken the directory since the plan was made.
	if err := checkEmpty(ctx, j.bucket, j.place); err != nil {
		return err
	}
	return requests(ctx, len(splits), func(ctx context.Context, n int) error {
		_, err := createJSON(ctx, j.bucket, j.place.splitKey(n), splits[n])
		return err
	})
}
