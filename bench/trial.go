package main

import (
	"context"
	"errors"
	"fmt"
	"log"
)

// A contestant is a side that is ready to run.
type contestant struct {
	side
	process
	samples []sample
}

// measure runs a job's sides in turn, so that a slow spell of the machine falls on all of them.
func (l lab) measure(ctx context.Context, j job, runs int) (res result, err error) {
	res = result{Job: j.name, Title: j.title, Columns: j.columns, Scale: l.Scale, Machine: machine()}
	if err := emptyDir(l.tempDir()); err != nil {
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
			res.Skipped = append(res.Skipped, fmt.Sprintf("%s was not run. %s", s.name, missing))
			continue
		} else if err != nil {
			return res, fmt.Errorf("%s: %w", s.name, err)
		}
		c := &contestant{side: s, process: p}
		contestants = append(contestants, c)
		if s.resident {
			if _, err := l.runOnce(ctx, j, c); err != nil {
				return res, fmt.Errorf("%s, warming up: %w", s.name, err)
			}
		}
	}
	for round := range runs {
		for _, c := range contestants {
			got, err := l.runOnce(ctx, j, c)
			if err == nil && c.check != nil {
				err = c.check(ctx)
			}
			if err != nil {
				return res, fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("%s %d/%d  %s: %s", j.name, round+1, runs, c.name, j.columns[0].format(got[j.columns[0]]))
			c.samples = append(c.samples, got)
		}
	}
	for _, c := range contestants {
		res.Rows = append(res.Rows, row{Side: c.name, Threads: c.threads, Reference: c.reference, Samples: c.samples})
	}
	return res, nil
}

func (l lab) runOnce(ctx context.Context, j job, p process) (sample, error) {
	if err := emptyDir(l.outputDir()); err != nil {
		return nil, err
	}
	for _, in := range j.inputs {
		if err := in.cache(); err != nil {
			return nil, err
		}
	}
	return p.run(ctx)
}
