package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort/shuffle"
)

const (
	requestsPerSecond = 2000
	requestsPerRun    = 5 * requestsPerSecond
	liveSessions      = 1.5e6
)

// serviceJob measures what sorting in the background does to a service that has a live heap.
func (l lab) serviceJob() job {
	serving := func(name string, task *mapTask) side {
		return side{name: name, threads: runtime.NumCPU(), resident: true, prepare: func(ctx context.Context) (run, error) {
			server := httptest.NewServer(newSessions(l.scaled(liveSessions))) // on loopback
			serve := func() (sample, error) { return l.serveWhileSorting(ctx, server.URL, task) }
			if task == nil {
				return serve, nil
			}
			return serve, task.register(ctx, l)
		}}
	}
	sorting := func(kind shuffle.WriterKind) *mapTask {
		return &mapTask{kind: kind, count: l.scaled(2e6), size: 100, partitions: 1000}
	}
	return job{
		name:    "service",
		title:   "2000 requests a second to 1.5 million live sessions, while one goroutine shuffles in 64 MiB",
		columns: []measure{p99, p50, p999, gcTime, gcCycles, peakRSS, sortRate},
		sides: []side{
			serving("no sorting", nil),
			serving("base sorter", sorting(shuffle.Base)),
			serving("tungsort, Tungsten", sorting(shuffle.Tungsten)),
		},
	}
}

type session struct {
	User string
	Cart []string
}

// sessions is the service, and its heap of small objects with pointers.
type sessions []*session

func newSessions(count int) sessions {
	all := make(sessions, count)
	for i := range all {
		all[i] = &session{User: fmt.Sprint("user-", i, "@example.com"), Cart: []string{fmt.Sprint("item-", i), fmt.Sprint("item-", i+1)}}
	}
	return all
}

func (all sessions) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	page := make([]*session, 20)
	for i := range page {
		page[i] = all[rand.N(len(all))]
	}
	_ = json.NewEncoder(w).Encode(page) // the client reports a broken response
}

// serveWhileSorting repeats task, if there is one, until another process has sent its requests. A
// client in this process would stall with the server, and so hide the stalls.
func (l lab) serveWhileSorting(ctx context.Context, url string, task *mapTask) (sample, error) {
	client, err := child{Lab: l, Load: url}.program()
	if err != nil {
		return nil, err
	}
	var answer []byte
	var sorted int
	got, err := timed(func() error {
		var load errgroup.Group
		var over atomic.Bool
		load.Go(func() (err error) {
			defer over.Store(true)
			answer, err = client.command(ctx, os.Stderr).Output()
			return err
		})
		var err error
		for task != nil && err == nil && (sorted == 0 || !over.Load()) {
			err = errors.Join(task.handle.Invalidate(ctx, 0), task.write(ctx))
			sorted += task.count
		}
		return errors.Join(err, load.Wait())
	})
	if err == nil && task != nil {
		got[sortRate] = float64(sorted) / got[wallTime]
		err = task.checkAndRemove(ctx)
	}
	if err != nil {
		return nil, err
	}
	return got, json.Unmarshal(answer, &got)
}

// sendRequests prints percentiles of latency. It keeps to its rate however slow the answers are.
func (l lab) sendRequests(ctx context.Context, url string) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 512}, Timeout: time.Minute}
	latencies := make([]float64, l.scaled(requestsPerRun))
	requests, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i := 0; i < len(latencies) && ctx.Err() == nil; i++ {
		// time.Sleep rounds up to a millisecond, and would send requests in bursts.
		wait := unix.NsecToTimespec(max(0, int64(time.Until(start.Add(time.Duration(i)*time.Second/requestsPerSecond)))))
		_ = unix.Nanosleep(&wait, nil) // a signal only sends one request early
		sent := time.Now()
		requests.Go(func() error {
			err := get(client, url)
			latencies[i] = time.Since(sent).Seconds()
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return err
	}
	slices.Sort(latencies)
	at := func(perMille int) float64 { return latencies[len(latencies)*perMille/1000] }
	return json.NewEncoder(os.Stdout).Encode(sample{p50: at(500), p99: at(990), p999: at(999)})
}

func get(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
