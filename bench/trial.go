package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"strings"
	"time"
)

// A contestant is a side that is ready to run.
type contestant struct {
	side
	process
	samples []sample
	notes   []string
}

// measure runs a job's sides in turn, so that a slow spell of the machine falls on all of them. Each
// round starts one side later, so that none always has the same place.
func (l lab) measure(ctx context.Context, j job, runs int) (res result, err error) {
	res = result{Job: j.name, Title: j.title, Columns: j.columns, Cost: j.cost, Scale: l.Scale, Machine: machine()}
	if err := errors.Join(emptyDir(l.tempDir()), emptyDir(l.outputDir())); err != nil {
		return res, err
	}
	if j.generate != nil {
		err = j.generate(ctx)
	}
	if missing, ok := errors.AsType[missingPeer](err); ok {
		res.Notes = []string{fmt.Sprintf("The job was not run. %s", missing)}
		return res, nil
	} else if err != nil {
		return res, err
	}
	for _, in := range j.inputs {
		if err := in.generate(); err != nil {
			return res, err
		}
	}
	var contestants []*contestant
	defer func() {
		for _, c := range contestants {
			err = errors.Join(err, c.stop())
		}
	}()
	for _, s := range j.sides {
		p, err := l.start(ctx, j, s)
		if missing, ok := errors.AsType[missingPeer](err); ok {
			res.Notes = append(res.Notes, fmt.Sprintf("%s was not run. %s", s.name, missing))
			continue
		} else if err != nil {
			return res, fmt.Errorf("%s: %w", s.name, err)
		}
		c := &contestant{side: s, process: p}
		contestants = append(contestants, c)
		if s.resident {
			if _, err := l.runAndCheck(ctx, c); err != nil {
				return res, fmt.Errorf("%s, warming up: %w", s.name, err)
			}
		}
	}
	if err := l.runRounds(ctx, j, contestants, runs); err != nil {
		return res, err
	}
	for _, c := range contestants {
		res.Rows = append(res.Rows, row{Side: c.name, Threads: c.threads, Reference: c.reference, SQLPeer: c.sqlPeer, Baseline: c.baseline, Samples: c.samples})
		res.Notes = append(res.Notes, c.notes...)
	}
	return res, nil
}

func (l lab) runRounds(ctx context.Context, j job, contestants []*contestant, rounds int) error {
	for round := range rounds {
		for turn := range contestants {
			c := contestants[(round+turn)%len(contestants)]
			got, err := l.takeTurn(ctx, j, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("%s %d/%d  %s: %s", j.name, round+1, rounds, c.name, j.columns[0].format(got[j.columns[0]]))
			c.samples = append(c.samples, got)
		}
	}
	return nil
}

// takeTurn makes one timed run. DuckDB fails on some runs of a job and not on others, so a side that is out
// of memory starts again with more, and keeps that for the rest of the job.
func (l lab) takeTurn(ctx context.Context, j job, c *contestant) (sample, error) {
	if err := l.settle(ctx, j); err != nil {
		return nil, err
	}
	got, err := l.runAndCheck(ctx, c)
	if err == nil || c.withMoreMemory == nil || !strings.Contains(err.Error(), "Out of Memory") {
		return got, err
	}
	args, err := c.withMoreMemory(ctx)
	if err := errors.Join(err, emptyDir(l.outputDir())); err != nil {
		return nil, err
	}
	c.process, c.withMoreMemory = program{args: args}, nil
	c.notes = append(c.notes, fmt.Sprintf("%s ran out of memory in round %d, and had twice as much from then on.", c.name, len(c.samples)+1))
	return l.takeTurn(ctx, j, c)
}

// settle gives every run the same start: the inputs in the file cache, and a pause. A virtual machine
// may return freed memory to its host within seconds, and pay to touch it again. Without the pause, a
// side that follows the removal of a large file would be spared that cost.
func (l lab) settle(ctx context.Context, j job) error {
	for _, in := range j.inputs {
		if err := in.cache(); err != nil {
			return err
		}
	}
	select {
	case <-time.After(l.Pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// runAndCheck runs a side once, checks its output and removes it.
func (l lab) runAndCheck(ctx context.Context, c *contestant) (sample, error) {
	got, err := c.run(ctx)
	if err != nil {
		return nil, err
	}
	if c.check != nil {
		if err := c.check(ctx); err != nil {
			return nil, err
		}
	}
	if c.inspect != nil {
		more, err := c.inspect(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(got, more)
	}
	if c.gigabytes > 0 {
		got[userPerGB] = got[userTime] / c.gigabytes
	}
	got[outputSize], err = l.outputBytes()
	if err != nil {
		return nil, err
	}
	return got, emptyDir(l.outputDir())
}
