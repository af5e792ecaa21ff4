package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A process runs one side. Linux starts a child's peak RSS at its parent's, so the parent only
// ever streams files, and stays small.
type process interface {
	run(context.Context) (sample, error)
	stop() error
}

func (l lab) start(ctx context.Context, j job, s side) (process, error) {
	p, err := l.programOf(ctx, j, s)
	if err != nil {
		return nil, err
	}
	if s.resident {
		return startResident(ctx, p)
	}
	return p, nil
}

func (l lab) programOf(ctx context.Context, j job, s side) (program, error) {
	switch {
	case s.command != nil:
		args, err := s.command(ctx)
		return program{args: args}, err
	case s.tungsortArgs != nil:
		path, err := l.buildCommand(ctx, s.baseline)
		p := program{args: append([]string{path}, s.tungsortArgs...)}
		if s.watchesDisk {
			p.watched = l.Scratch
		}
		return p, err
	case s.baseline:
		path, err := l.buildBaselineBench(ctx)
		if err != nil {
			return program{}, err
		}
		return child{Lab: l, Job: j.name, Side: s.name}.programAt(path)
	default:
		return child{Lab: l, Job: j.name, Side: s.name}.program()
	}
}

// A program is a process that starts anew for each run, and is timed from outside.
type program struct {
	args    []string
	env     []string // added to ours
	watched string   // unless it is empty, the directory whose files count towards the peak of disk
}

func (p program) command(ctx context.Context, stderr io.Writer) *exec.Cmd {
	forgetPeak()
	cmd := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	cmd.Env = append(os.Environ(), p.env...)
	cmd.Stderr = stderr
	return cmd
}

// forgetPeak keeps the memory that a check has used out of a child's peak RSS, which on Linux starts from ours.
func forgetPeak() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // If that fails, a peak can only be too high.
}

func (p program) run(ctx context.Context) (sample, error) {
	var stderr bytes.Buffer
	cmd := p.command(ctx, &stderr)
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	got, ended := sample{}, make(chan struct{})
	var watching sync.WaitGroup
	if p.watched != "" {
		watching.Go(func() { got[peakDisk] = watchDisk(cmd.Process.Pid, p.watched, ended) })
	}
	err := cmd.Wait()
	elapsed := time.Since(start)
	close(ended)
	watching.Wait()
	if err != nil {
		return nil, withTail(err, &stderr)
	}
	usage := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	got[wallTime] = elapsed.Seconds()
	got[userTime] = seconds(usage.Utime)
	got[systemTime] = seconds(usage.Stime)
	got[coresBusy] = (got[userTime] + got[systemTime]) / got[wallTime]
	got[peakRSS] = peakBytes(usage)
	return got, nil
}

func (program) stop() error { return nil }

// A resident is a process that stays, and times its own runs.
type resident struct {
	cmd     *exec.Cmd
	orders  io.WriteCloser
	samples *json.Decoder
	stderr  bytes.Buffer
}

func startResident(ctx context.Context, p program) (*resident, error) {
	r := new(resident)
	r.cmd = p.command(ctx, &r.stderr)
	stdin, inErr := r.cmd.StdinPipe()
	stdout, outErr := r.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	r.orders, r.samples = stdin, json.NewDecoder(stdout)
	return r, r.cmd.Start()
}

func (r *resident) run(context.Context) (got sample, err error) {
	if _, err = fmt.Fprintln(r.orders); err == nil {
		err = r.samples.Decode(&got)
	}
	if err != nil {
		return nil, fmt.Errorf("no answer: %w", err) // stop tells why
	}
	return got, nil
}

func (r *resident) stop() error {
	r.orders.Close()
	if err := r.cmd.Wait(); err != nil {
		return withTail(err, &r.stderr)
	}
	return nil
}

func withTail(err error, stderr *bytes.Buffer) error {
	lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
	return fmt.Errorf("%w\n%s", err, strings.Join(lines[max(0, len(lines)-40):], "\n"))
}
