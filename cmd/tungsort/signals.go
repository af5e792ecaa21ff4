package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// An interrupt is the cause of a context that a signal has cancelled.
type interrupt struct{ signal os.Signal }

func (i interrupt) Error() string { return i.signal.String() }

// watchSignals returns a context that the first interrupt cancels, so that the job can clean up.
// Another ends the process at once, unless it follows within a second: GNU timeout sends each signal twice.
func watchSignals() context.Context {
	signal.Ignore(syscall.SIGPIPE)
	received := make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(received, s)
		}
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		cancel(interrupt{<-received})
		time.Sleep(time.Second)
		signal.Stop(received)
	}()
	return ctx
}

// raise lets the signal end the process, which is how a shell knows to stop its script. It returns on
// systems that cannot.
func (i interrupt) raise() {
	signal.Reset(i.signal)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(i.signal) == nil {
		time.Sleep(time.Second) // Delivery is not instant.
	}
}
