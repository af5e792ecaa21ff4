package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/docker/go-units"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
)

var errCancelled = errors.New("the job was cancelled, and left nothing")

// follow prints a line whenever the workflow's progress has changed, until it ends.
func follow(ctx context.Context, c client.Client, started client.WorkflowRun, messages io.Writer) (summary, error) {
	running, end := context.WithCancel(context.WithoutCancel(ctx))
	var result summary
	var failure error
	go func() {
		defer end()
		result, failure = await(running, started)
	}()
	interrupted, shown := ctx.Done(), ""
	for ticks := time.Tick(time.Second); running.Err() == nil; {
		select {
		case <-running.Done():
		case <-interrupted:
			interrupted = nil
			fmt.Fprintln(messages, "cancelling; a second interrupt leaves the workers to finish that")
			if err := c.CancelWorkflow(running, started.GetID(), started.GetRunID()); err != nil && running.Err() == nil {
				fmt.Fprintln(messages, "the job goes on:", err)
			}
		case <-ticks:
			if line := describe(running, c, started); line != shown && running.Err() == nil {
				fmt.Fprintln(messages, line)
				shown = line
			}
		}
	}
	return result, failure
}

// await returns how a workflow has ended. It outlasts a Temporal that cannot be reached, as the job does.
func await(ctx context.Context, started client.WorkflowRun) (summary, error) {
	for {
		var result summary
		err := started.Get(ctx, &result)
		_, ended := errors.AsType[*temporal.WorkflowExecutionError](err)
		switch {
		case err == nil:
			return result, nil
		case temporal.IsCanceledError(err):
			return summary{}, errCancelled
		case temporal.IsTerminatedError(err):
			return summary{}, fmt.Errorf("workflow %s was terminated, and nothing was swept: delete the output directory", started.GetID())
		case ended:
			return summary{}, fmt.Errorf("workflow %s: %s", started.GetID(), reason(err))
		case !isOutage(err):
			return summary{}, fmt.Errorf("cannot follow workflow %s, which may go on, and writes %s if it succeeds: %w", started.GetID(), markerName, err)
		}
		time.Sleep(time.Second)
	}
}

func isOutage(err error) bool {
	_, unavailable := errors.AsType[*serviceerror.Unavailable](err)
	_, late := errors.AsType[*serviceerror.DeadlineExceeded](err)
	_, busy := errors.AsType[*serviceerror.ResourceExhausted](err)
	return unavailable || late || busy || errors.Is(err, context.DeadlineExceeded)
}

// describe asks the workflow for its progress, which takes a worker.
func describe(ctx context.Context, c client.Client, started client.WorkflowRun) string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var p progress
	answer, err := c.QueryWorkflow(ctx, started.GetID(), started.GetRunID(), progressQuery)
	if err != nil || answer.Get(&p) != nil {
		return "waiting for Temporal and a worker to answer"
	}
	return fmt.Sprintf("%s %d/%d", p.Step, p.Done, p.Total)
}

// report tells of a job that has succeeded.
func report(messages io.Writer, p place, result summary) {
	fmt.Fprintf(messages, "wrote %s: %s from %d lines, parts: %d, lost map outputs: %d\n",
		p.Output, units.BytesSize(float64(result.Bytes)), result.Lines, result.Parts, result.Reruns)
	if result.SweepFailure != "" {
		fmt.Fprintf(messages, "the output is whole, but delete what is left of %s and %s: %s\n", p.claimKey(), p.workDir(), result.SweepFailure)
	}
}
