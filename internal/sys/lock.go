package sys

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
)

var (
	// ErrLocked means that a directory's lock stayed with another holder for as long as the caller would wait.
	ErrLocked = errors.New("it is held by another program or commit")
	// ErrLockDenied marks an answer that may mean a lock that is just being released, or a directory that
	// cannot be written. Windows gives the same one for both.
	ErrLockDenied = errors.New("the lock file cannot be opened")
)

const (
	// denialLasts is how long ErrLockDenied must last to be believed.
	denialLasts = 2 * time.Second
	// noticeAfter is far longer than a commit usually holds the lock.
	noticeAfter = time.Second
)

type lockNoticeKey struct{}

// WithLockNotice returns a context under which a long wait for a directory's lock calls notice, once, on
// the goroutine that waits.
func WithLockNotice(ctx context.Context, notice func(dir string)) context.Context {
	return context.WithValue(ctx, lockNoticeKey{}, notice)
}

// LockDir takes an advisory lock, until the result is closed. Other processes see it, but other machines
// may not: NFS keeps the lock of a directory local.
func LockDir(ctx context.Context, dir string) (io.Closer, error) {
	const forever = 1<<63 - 1
	return LockDirWithin(ctx, dir, forever)
}

// LockDirWithin is like LockDir, but fails with ErrLocked once it has waited for limit.
func LockDirWithin(ctx context.Context, dir string, limit time.Duration) (io.Closer, error) {
	notice, _ := ctx.Value(lockNoticeKey{}).(func(string))
	start := time.Now()
	deniedSince := start
	// A blocking lock cannot be cancelled, so this polls.
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		lock, err := pollLock(ctx, dir)
		switch {
		case errors.Is(err, ErrLocked):
			deniedSince = time.Now()
		case !errors.Is(err, ErrLockDenied) || time.Since(deniedSince) >= denialLasts:
			return lock, err
		}
		if time.Since(start) >= limit {
			return nil, waitError(dir, ErrLocked)
		}
		if notice != nil && time.Since(start) >= noticeAfter {
			notice(dir)
			notice = nil
		}
		select {
		case <-ctx.Done():
			return nil, waitError(dir, errs.Cause(ctx))
		case <-time.After(pause):
		}
	}
}

func pollLock(ctx context.Context, dir string) (io.Closer, error) {
	switch err := seamOf(ctx).before(OpLock, dir, nil); {
	case errors.Is(err, ErrNoLock):
		return io.NopCloser(nil), nil
	case err != nil:
		return nil, err
	}
	return tryLockDir(dir)
}

func waitError(dir string, cause error) error {
	return fmt.Errorf("waiting for the lock on %s: %w", dir, cause)
}
