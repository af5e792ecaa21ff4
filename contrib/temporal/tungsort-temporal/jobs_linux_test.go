package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tungsort/tungsort/contrib/internal/servers"
	"github.com/tungsort/tungsort/contrib/temporal/internal/lines"
	"github.com/tungsort/tungsort/internal/testkit"
)

// A site is the servers, and a directory of the bucket for one test.
type site struct {
	serviceOptions
	store
	in, out string
}

// TestJobs shares the servers among all its cases, since SeaweedFS takes 20 seconds to start.
func TestJobs(t *testing.T) {
	service := startTemporal(t)
	bucket := openStore(t, servers.S3(t))
	service.startWorker(t, "shared", "--tasks", "4")
	for name, test := range map[string]func(*testing.T, site){
		"kills":           testKills,
		"untidy text":     testUntidyText,
		"by a field":      testByAField,
		"empty":           testEmpty,
		"bad input":       testBadInput,
		"changing input":  testChangingInput,
		"lost outputs":    testLostOutputs,
		"cancel":          testCancel,
		"large upload":    testLargeUpload,
		"late answer":     testLateAnswer,
		"frozen worker":   testFrozenWorker,
		"stopped worker":  testStoppedWorker,
		"size of history": testSizeOfHistory,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, site{serviceOptions: service, store: bucket, in: name + "/in/", out: name + "/out/"})
		})
	}
}

func (s site) job(ctx context.Context, command, url string, flags ...string) (messages string, err error) {
	return s.run(ctx, append([]string{command, url, s.in, s.out}, flags...)...)
}

func testUntidyText(t *testing.T, s site) {
	s.store = directoryStore(t, t.TempDir())
	unix, windows := numbered(0, 600, 50, "%d\x01\xff %d\n\n"), numbered(1, 600, 50, "%d %d\r\n")
	long := strings.Repeat("long ", 60_000) + "\n"
	s.put(t, s.in, map[string]string{
		"a": unix + long + "the end", "b": "\uFEFF" + windows + "the end", "c": utf16(strings.Repeat(windows, 6)), "d": "", "e.gz": packed(t, ".gz", ""),
		"f.GZ": packed(t, ".gz", "\uFEFF"+unix) + packed(t, ".gz", "more"), "g.zst": packed(t, ".zst", utf16(windows)), "_SUCCESS": "no line",
		"h": packed(t, ".gz", unix), "i.gz": packed(t, ".zst", unix),
	})
	text := unix + long + "the end\n" + windows + "the end\r\n" + strings.Repeat(windows, 6) + unix + "more\n" + windows + unix + unix
	messages, err := s.job(t.Context(), "sort", s.url, "--split-size", "48K", "--part-size", "64K")
	must(t, err)
	s.checkOutput(t, s.out, sortedBy(text, wholeLine))
	if !strings.Contains(messages, "hidden objects left out: 1") {
		t.Errorf("the hidden object goes unmentioned in %q", messages)
	}
}

// testByAField also reads one job's output in the next, and writes to another bucket.
func testByAField(t *testing.T, s site) {
	// Field 2 is the same in half the lines, and some lines lack it.
	text := numbered(0, 2000, 40, "%[2]d,k%[1]d,x\n%[2]d,hot\r\n") + "no comma\n"
	second := func(line string) string { return append(strings.Split(line, ","), "")[1] }
	s.put(t, s.in, map[string]string{"a": text})
	flags := []string{"-k", "2", "-d", ",", "--split-size", "8K", "--part-size", "8K"}
	_, err := s.job(t.Context(), "sort", s.url, flags...)
	must(t, err)
	s.checkOutput(t, s.out, sortedBy(text, second))

	counts := make(map[string]int)
	for line := range strings.Lines(text) {
		counts[second(strings.TrimRight(line, "\r\n"))]++
	}
	var want strings.Builder
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&want, "%s,%d\n", key, counts[key])
	}
	other := directoryStore(t, t.TempDir())
	s.in = s.out
	_, err = s.job(t.Context(), "reduce", s.url, append(flags, "--output-bucket", other.url)...)
	must(t, err)
	other.checkOutput(t, s.out, want.String())
}

func testEmpty(t *testing.T, s site) {
	s.put(t, s.in, map[string]string{"a": ""})
	_, err := s.job(t.Context(), "sort", s.url)
	must(t, err)
	s.checkOutput(t, s.out, "")
	_, err = s.job(t.Context(), "sort", s.url)
	checkError(t, err, "not empty")
	s.checkOutput(t, s.out, "")
}

func testBadInput(t *testing.T, s site) {
	s.put(t, s.in, map[string]string{"a": "fine\n", "b.zst": packed(t, ".zst", strings.Repeat("x", lines.MaxLength+1))})
	_, err := s.job(t.Context(), "sort", s.url)
	checkError(t, err, "sample task 0: "+s.in+"b.zst: at byte 0: a line is over the limit of 16 MiB")
	s.checkEmpty(t, s.out)
}

func testChangingInput(t *testing.T, s site) {
	text := numbered(0, 1000, 10, "%d %d\n")
	for want, change := range map[string]func(key string) error{
		"changed":     func(key string) error { return s.WriteAll(t.Context(), key, []byte("x"+text[1:]), nil) },
		"was deleted": func(key string) error { return s.Delete(t.Context(), key) },
	} {
		s.put(t, s.in, map[string]string{"a": text})
		url := s.through(t, func(c call) bool { return !c.puts("/bounds") || change(s.in+"a") == nil })
		_, err := s.job(t.Context(), "sort", url, "--split-size", "4K")
		checkError(t, err, s.in+"a "+want+" while the job ran")
		s.checkEmpty(t, s.out)
	}
}

// testLostOutputs loses outputs in three ways at once. One damaged byte shows only to the task that reads it,
// and a commit that goes after the statuses were read shows only to the survey.
func testLostOutputs(t *testing.T, s site) {
	text := numbered(0, 4000, 1000, "%d %d\n")
	s.put(t, s.in, map[string]string{"a": text})
	struck := false
	url := s.through(t, func(c call) bool {
		if struck || !c.fetches() {
			return true
		}
		struck = true
		damaged := s.mapOutputs(t, s.out, 3)[0]
		data, err := s.ReadAll(t.Context(), damaged)
		if err == nil {
			data[len(data)/2]++
		}
		commit := path.Dir(damaged) + "/0.commit"
		err = errors.Join(err, s.WriteAll(t.Context(), damaged, data, nil), s.Delete(t.Context(), commit), s.Delete(t.Context(), s.mapOutputs(t, s.out, 1)[0]))
		if err != nil {
			t.Error(err)
		}
		return true
	})
	messages, err := s.job(t.Context(), "sort", url, "--split-size", "8K", "--part-size", "12K")
	must(t, err)
	s.checkOutput(t, s.out, sortedBy(text, wholeLine))
	if !strings.Contains(messages, "lost map outputs: 3\n") {
		t.Errorf("want three map tasks run again:\n%s", messages)
	}
}

func testCancel(t *testing.T, s site) {
	s.put(t, s.in, map[string]string{"a": numbered(0, 2000, 1000, "%d %d\n")})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	url := s.through(t, func(c call) bool {
		if !c.puts("/part-00001-") {
			return true
		}
		s.leaveUpload(t, c.key)
		interrupt()
		return false
	})
	_, err := s.job(ctx, "sort", url, "--split-size", "8K", "--part-size", "8K")
	if !errors.Is(err, errCancelled) {
		t.Errorf("got %v, want a cancelled job", err)
	}
	s.checkEmpty(t, s.out)
	s.checkNoUploads(t, s.out)
}

// testLargeUpload passes the 16 MiB from which S3's driver uploads in several requests.
func testLargeUpload(t *testing.T, s site) {
	text := strings.Repeat("x", 17<<20)
	upload := func(name string, meanwhile func() error) (created bool, err error) {
		return create(t.Context(), s.Bucket, s.out+name, "text/plain", func(w *bufio.Writer) error {
			_, err := w.WriteString(text)
			return errors.Join(err, meanwhile())
		})
	}
	created, err := upload("won", func() error { return nil })
	if !created || err != nil {
		t.Errorf("an upload with no rival gives %v, %v", created, err)
	}
	created, err = upload("lost", func() error { return s.WriteAll(t.Context(), s.out+"lost", []byte("first"), nil) })
	if created || err != nil {
		t.Errorf("an upload that is overtaken gives %v, %v", created, err)
	}
	for name, want := range map[string]string{"won": text, "lost": "first"} {
		if got, err := s.ReadAll(t.Context(), s.out+name); string(got) != want {
			t.Errorf("%s has %d bytes, want %d: %v", name, len(got), len(want), err)
		}
	}
	s.checkNoUploads(t, s.out)
}

// testLateAnswer cancels a write that the server has received. If that gave up, its object could
// appear after the sweep.
func testLateAnswer(t *testing.T, s site) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	slow := openStore(t, s.through(t, func(c call) bool {
		if c.puts(s.out) {
			cancel()
			time.Sleep(50 * time.Millisecond)
		}
		return true
	}))
	_, err := createJSON(ctx, slow.Bucket, s.out+"late", "text")
	must(t, err)
}

// testFrozenWorker has a worker's part arrive after the job is cancelled and swept.
func testFrozenWorker(t *testing.T, s site) {
	s.serviceOptions = s.ownQueue(t)
	s.put(t, s.in, map[string]string{"a": "b\na\n"})
	frozen := s.startWorker(t, "frozen", "--tasks", "1") // or it could take the sweep, and run that when it thaws
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var part atomic.Pointer[string]
	url := s.through(t, func(c call) bool {
		if !c.puts("/part-") {
			return true
		}
		if part.CompareAndSwap(nil, &c.key) {
			if err := frozen.freeze(); err != nil {
				t.Error(err)
			}
			interrupt()
		}
		return false
	})
	ended := make(chan error, 1)
	go func() {
		_, err := s.job(ctx, "sort", url, "--heartbeat-timeout", "3s")
		ended <- err
		interrupt()
	}()
	<-ctx.Done()
	s.startWorker(t, "other")
	if err := <-ended; !errors.Is(err, errCancelled) {
		t.Fatalf("got %v, want a cancelled job", err)
	}
	s.checkEmpty(t, s.out)
	s.put(t, "", map[string]string{*part.Load(): "a\nb\n"})
	s.leaveUpload(t, *part.Load())
	must(t, frozen.Signal(syscall.SIGCONT))
	eventually(t, "the late part is gone", func() bool { return len(s.keys(t, s.out)) == 0 })
	s.checkNoUploads(t, s.out)
}

// testStoppedWorker holds a request until the worker, which is told to stop, gives it up.
func testStoppedWorker(t *testing.T, s site) {
	s.serviceOptions = s.ownQueue(t)
	s.put(t, s.in, map[string]string{"a": "b\na\n"})
	stopped := s.startWorker(t, "stopped")
	url := s.through(t, func(c call) bool {
		if c.isFrom(stopped) && c.fetches() && stopped.Signal(syscall.SIGTERM) == nil {
			<-c.Context().Done()
			return false
		}
		return true
	})
	ended := make(chan error, 1)
	go func() {
		_, err := s.job(t.Context(), "sort", url, "--heartbeat-timeout", "5s")
		ended <- err
	}()
	<-stopped.exited
	must(t, stopped.status)
	s.startWorker(t, "next")
	must(t, <-ended)
	s.checkOutput(t, s.out, "a\nb\n")
}

// testSizeOfHistory runs tasks that do nothing, with the longest names that are allowed. In the long run
// there are as many as a job may have.
func testSizeOfHistory(t *testing.T, s site) {
	s.serviceOptions = s.ownQueue(t)
	tasks := 40
	if testkit.Full() {
		tasks = maxTasks
	}
	c, err := s.dial(t.Context())
	must(t, err)
	defer c.Close()
	poller := sdkworker.New(c, s.queue, sdkworker.Options{MaxConcurrentActivityExecutionSize: 2, DeadlockDetectionTimeout: time.Minute})
	idle := script{parts: tasks / 2, answer: func(string, task) (outcome, error) { return outcome{Lines: 1 << 30, Bytes: 1 << 32}, nil }}
	idle.register(poller.RegisterActivityWithOptions)
	poller.RegisterWorkflowWithOptions(runJob, workflow.RegisterOptions{Name: workflowName})
	must(t, poller.Start())
	defer poller.Stop()
	p := place{Bucket: strings.Repeat("b", maxURL), Output: strings.Repeat("o", maxDirectory), ID: strings.Repeat("i", 16)}
	started, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: s.queue}, workflowName, order{Place: p, Maps: tasks / 2, TaskTimeout: time.Hour})
	must(t, err)
	must(t, started.Get(t.Context(), nil))

	history := s.history(t, started.GetID())
	activities := tasks + countSamplers(tasks/2) + 3
	t.Logf("%d activities make %d events in %d bytes", activities, len(history.Events), history.Size())
	if len(history.Events) > 6*activities+20 || history.Size()/activities > (historyBytes-maxPending*pendingBytes)/(maxTasks+maxSamplers) {
		t.Error("at that rate, a job of the most tasks does not fit")
	}
}
