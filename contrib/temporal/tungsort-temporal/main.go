// Tungsort-temporal sorts and reduces the lines of objects in a bucket, on many machines. Temporal
// schedules the tasks, and the shuffle goes through the bucket. The module's README is the manual.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so a second signal ends the process
	if err := execute(ctx, os.Args[1:], os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "tungsort-temporal:", err)
		os.Exit(1)
	}
}

func execute(ctx context.Context, args []string, messages io.Writer) error {
	root := &cobra.Command{
		Use: "tungsort-temporal", Short: "Sort and reduce the lines in a bucket, on many machines",
		SilenceErrors: true, SilenceUsage: true,
	}
	var service serviceOptions
	flags := root.PersistentFlags()
	flags.StringVar(&service.address, "address", client.DefaultHostPort, "Temporal's `HOST:PORT`")
	flags.StringVar(&service.namespace, "namespace", client.DefaultNamespace, "Temporal's namespace")
	flags.StringVar(&service.queue, "queue", "tungsort", "the task queue that joins jobs and workers")
	flags.BoolVar(&service.tls, "tls", false, "reach Temporal over TLS, which a key in $"+apiKeyVariable+" implies")
	root.AddCommand(
		workerCommand(&service),
		jobCommand(&service, messages, request{}, "sort", "Sort lines by key, stably, into numbered objects"),
		jobCommand(&service, messages, request{count: true}, "reduce", "Count the lines of each key, into numbered objects in key order"),
	)
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}

func workerCommand(service *serviceOptions) *cobra.Command {
	opts := workerOptions{memory: 1 << 30}
	cmd := &cobra.Command{
		Use: "worker", Short: "Run the tasks of jobs, until interrupted", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runWorker(cmd.Context(), *service, opts) },
	}
	cmd.Flags().VarP((*size)(&opts.memory), "memory", "m", "the budget that this worker's tasks share")
	cmd.Flags().IntVar(&opts.tasks, "tasks", 0, "run `N` tasks at once (default: one for each CPU and 32MiB)")
	cmd.Flags().StringVarP(&opts.tempDir, "temp-dir", "T", "", "`DIR` for spills (default: the system's)")
	cmd.Flags().DurationVar(&opts.heartbeat, "heartbeat", 10*time.Second, "the time between a task's heartbeats")
	return cmd
}

func jobCommand(service *serviceOptions, messages io.Writer, r request, name, short string) *cobra.Command {
	r.splitSize, r.partSize = 256<<20, 256<<20
	cmd := &cobra.Command{
		Use: name + " BUCKET-URL INPUT OUTPUT", Short: short, Args: cobra.ExactArgs(3),
		Long: short + ".\n\nINPUT is a directory or an object in the bucket. OUTPUT is a directory, and must be empty.",
		RunE: func(cmd *cobra.Command, args []string) error {
			r.bucket, r.input, r.output = args[0], args[1], args[2]
			r.delimiter = strings.ReplaceAll(r.delimiter, `\t`, "\t")
			return submit(cmd.Context(), *service, r, messages)
		},
	}
	flags := cmd.Flags()
	flags.IntVarP(&r.field, "key", "k", 0, "the key is field `N`, from 1 (default: the whole line)")
	flags.StringVarP(&r.delimiter, "delimiter", "d", "\t", "the `CHARACTER` between fields")
	flags.StringVar(&r.outputBucket, "output-bucket", "", "the `URL` of another bucket for OUTPUT and the shuffle")
	flags.Var((*size)(&r.splitSize), "split-size", "the stored bytes that a map task reads")
	flags.Var((*size)(&r.partSize), "part-size", "the bytes of text that a reduce task gets")
	flags.DurationVar(&r.heartbeatTimeout, "heartbeat-timeout", 30*time.Second, "how long a worker may be silent before its tasks go to others")
	flags.DurationVar(&r.taskTimeout, "task-timeout", 2*time.Hour, "how long an attempt at a task may take")
	return cmd
}

// A size is a flag's count of bytes.
type size int64

func (s *size) String() string { return units.BytesSize(float64(*s)) }
func (s *size) Type() string   { return "SIZE" }

func (s *size) Set(text string) error {
	bytes, err := units.RAMInBytes(text)
	if err != nil {
		return errors.New("want a size such as 64M or 2GiB")
	}
	*s = size(bytes)
	return nil
}

const apiKeyVariable = "TEMPORAL_API_KEY"

type serviceOptions struct {
	address, namespace, queue string
	tls                       bool
}

func (s serviceOptions) dial(ctx context.Context) (client.Client, error) {
	opts := client.Options{HostPort: s.address, Namespace: s.namespace, Logger: sdkLogger()}
	if s.tls {
		opts.ConnectionOptions.TLS = &tls.Config{}
	}
	if key := os.Getenv(apiKeyVariable); key != "" {
		opts.Credentials = client.NewAPIKeyStaticCredentials(key)
	}
	c, err := client.DialContext(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("reach Temporal at %s: %w", s.address, err)
	}
	return c, nil
}

// sdkLogger passes on only the warnings and errors of Temporal's SDK.
func sdkLogger() log.Logger {
	return log.NewStructuredLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
}
