package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

// TestALateAttemptLeavesNothing has a job end between an attempt's first look at the claim and its
// write, as when a worker is frozen or cut off for a while.
func TestALateAttemptLeavesNothing(t *testing.T) {
	const text = "b\na\n"
	for _, late := range []string{stepSample, stepBounds, stepMap, stepReduce, stepMark} {
		for _, ending := range []string{"success", "failure", "failure and a new job"} {
			t.Run(late+" after "+ending, func(t *testing.T) {
				dir := t.TempDir()
				s, w := directoryStore(t, dir), newWorker(t)
				s.put(t, "in/", map[string]string{"a": text})
				j, _ := begin(t, s, maxSize, maxSize)
				tasks := map[string]func(context.Context, job, task) (outcome, error){
					stepSample: w.sampleTask, stepBounds: w.boundsTask, stepMap: w.mapTask, stepReduce: w.reduceTask, stepMark: w.markTask,
				}
				taskOf := func(j job) task { return task{Place: j.place, Parts: 1, Bytes: int64(len(text))} }
				finish := func(j job, parts int) {
					for _, step := range []string{stepSample, stepBounds, stepMap, stepReduce, stepMark} {
						_, err := w.whileClaimed(tasks[step])(t.Context(), taskOf(j))
						must(t, err)
					}
					must(t, sweep(t.Context(), s.Bucket, j.place, parts))
				}

				_, err := w.whileClaimed(func(ctx context.Context, j job, _ task) (outcome, error) {
					finish(j, map[string]int{"success": 1}[ending])
					if ending == "failure and a new job" {
						next, _ := begin(t, s, maxSize, maxSize)
						finish(next, 1)
					}
					// The attempt had read all that it needs, and now makes its write.
					key := map[string]string{
						stepSample: j.place.sampleKey(0), stepBounds: j.place.boundsKey(), stepMap: j.place.workDir() + "shuffle_0/0.commit",
						stepReduce: j.place.Output + j.place.partName(0), stepMark: j.place.markerKey(),
					}[late]
					created, err := createJSON(ctx, j.bucket, key, marker{Job: j.place.ID})
					if created && (late == stepReduce || late == stepMark) {
						return outcome{created: key}, err
					}
					return outcome{}, err
				})(t.Context(), taskOf(j))
				if !errors.Is(err, errNoClaim) {
					t.Errorf("the late attempt gives %v", err)
				}
				if ending == "failure" {
					s.checkEmpty(t, "out/")
				} else {
					s.checkOutput(t, "out/", "a\nb\n")
				}
				if _, err := os.Stat(filepath.Join(dir, j.place.workDir())); err == nil {
					t.Error("an empty directory is left")
				}
			})
		}
	}
}

func TestALateAttemptKeepsThePartThatTheJobSucceededWith(t *testing.T) {
	s := directoryStore(t, t.TempDir())
	s.put(t, "in/", map[string]string{"a": "a\n"})
	j, _ := begin(t, s, maxSize, maxSize)
	s.put(t, "out/", map[string]string{j.place.partName(0): "a\n"})
	last := task{Place: j.place, Parts: 1, Bytes: 2}
	_, err := newWorker(t).markTask(t.Context(), j, last)
	must(t, err)
	must(t, sweep(t.Context(), s.Bucket, j.place, 1))
	must(t, retract(t.Context(), s.Bucket, last, "out/"+j.place.partName(0)))
	must(t, retract(t.Context(), s.Bucket, last, j.place.markerKey()))
	s.checkOutput(t, "out/", "a\n")
}

func TestNoMarkerIsWrittenForPartsThatAreNotWhole(t *testing.T) {
	s, w := directoryStore(t, t.TempDir()), newWorker(t)
	s.put(t, "in/", map[string]string{"a": "a\n"})
	j, _ := begin(t, s, maxSize, maxSize)
	s.put(t, "out/", map[string]string{j.place.partName(0): "a"})
	_, err := w.markTask(t.Context(), j, task{Parts: 2, Bytes: 1})
	checkError(t, err, j.place.partName(1)+" was deleted")
	_, err = w.markTask(t.Context(), j, task{Parts: 1, Bytes: 2})
	checkError(t, err, "the parts have 1 bytes")
	s.put(t, "out/", map[string]string{markerName: ""})
	_, err = w.markTask(t.Context(), j, task{Parts: 1, Bytes: 1})
	checkError(t, err, "something else has written")
}

func TestOfTwoJobsThatPlanOnOneDirectoryTheSecondHarmsNothing(t *testing.T) {
	s := directoryStore(t, t.TempDir())
	s.put(t, "in/", map[string]string{"a": "a\n"})
	var open buckets
	defer open.close()
	second, splits, err := request{bucket: s.url, outputBucket: s.url, input: "in", output: "out", splitSize: maxSize, partSize: maxSize}.plan(t.Context(), &open, io.Discard)
	must(t, err)
	first, _ := begin(t, s, maxSize, maxSize)
	checkError(t, second.prepare(t.Context(), splits), "in use by workflow "+workflowID(first.place.ID))
	must(t, sweep(t.Context(), s.Bucket, second.place, 0))
	_, err = newWorker(t).whileClaimed(newWorker(t).sampleTask)(t.Context(), task{Place: first.place})
	must(t, err)
}
