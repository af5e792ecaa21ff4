package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/partfile"
)

// A fetcher reads partitions from to to-1 of every map output, in order, for one loop over a reader.
type fetcher struct {
	shuffle  *registration
	from, to int
	metrics  *Metrics
	retries  atomic.Int64 // counted by the streams, on any goroutine
}

// all is a feed.
func (f *fetcher) all(ctx context.Context, use func(key, value []byte) error) (err error) {
	if err := errors.Join(errs.Cause(ctx), f.shuffle.check()); err != nil {
		return err
	}
	m, ahead := f.shuffle.manager, &readAhead{fetcher: f}
	config := m.config(1)
	memory := int64(store.ScanBuffer + config.Layout().Codec.DecoderMemory(serde.BlockSize) + config.DiskBuffer())
	var observerPanic error
	defer func() { err = cmp.Or(err, observerPanic) }()
	waited := func(ctx context.Context, bytes int64, since time.Time) {
		observerPanic = cmp.Or(observerPanic, config.Observer.HearWait(ctx, bytes, since))
	}
	account, err := opaque.Get(m.pool).Open(ctx, pagepool.AccountOptions{Min: memory, Spill: ahead.spill, Waited: waited})
	if err != nil {
		return fmt.Errorf("start a reader: %w", err)
	}
	defer func() {
		ahead.stop()
		f.metrics.PeakMemory += account.Usage().Peak
		f.metrics.FetchRetries += f.retries.Load()
		account.Close()
	}()
	// With the minimum in use for decoding, the buffer for reading ahead counts on top of it.
	if err := account.Reserve(ctx, memory); err != nil {
		return fmt.Errorf("start a reader: %w", err)
	}

	outputs, err := f.outputs(ctx)
	if err != nil {
		return err
	}
	// The system reads ahead in the files of a built-in storage, and opening one takes no time.
	if m.directory == nil {
		ahead.plan(account, outputs)
	}
	for i, status := range outputs {
		if err := f.decode(ctx, status, ahead.open(ctx, i, status), use); err != nil {
			return err
		}
	}
	return nil
}

// outputs returns those that have bytes in the range. All are looked up before any is read, so that a
// missing one costs no wasted work.
func (f *fetcher) outputs(ctx context.Context) ([]MapStatus, error) {
	statuses := make([]MapStatus, f.shuffle.tracker.maps)
	failed, err := f.shuffle.forEachMap(func(mapID int) (err error) {
		statuses[mapID], err = f.shuffle.status(ctx, mapID)
		return err
	})
	if err != nil {
		return nil, f.failure(ctx, failed, f.from, err)
	}
	return slices.DeleteFunc(statuses, func(status MapStatus) bool { return f.size(status) == 0 }), nil
}

// size is the stored bytes that are wanted of an output.
func (f *fetcher) size(status MapStatus) int64 { return status.size(f.from, f.to) }

// decode passes the records of one output to use, and closes their source.
func (f *fetcher) decode(ctx context.Context, status MapStatus, stored source, use func(key, value []byte) error) error {
	at := place{partition: f.from}
	for status.Index.Size(at.partition) == 0 {
		at.partition++
	}
	err := f.decodeFrom(ctx, status, stored, &at, use)
	if err == errGivenUp {
		err = f.decodeFrom(ctx, status, f.stream(ctx, status, at.partition), &at, use)
	}
	if err == nil {
		f.metrics.BytesRead += f.size(status)
	}
	return err
}

// A place in an output follows that many records of a partition.
type place struct{ partition, records int }

// decodeFrom passes on the records after a place, which it moves. None comes before its bytes are checked.
func (f *fetcher) decodeFrom(ctx context.Context, status MapStatus, stored source, at *place, use func(key, value []byte) error) error {
	defer stored.close()
	start := func() (*store.Scanner, error) {
		index := opaque.Get(status.Index)
		scanner := index.Scan(ctx, "stream", stored, at.partition, f.to, nil)
		if stored.remote() {
			scanner.LZ4 = store.TrustLZ4 // a status travels with a checksum
			scanner.Spool = f.shuffle.manager.config(1).NewSpool()
		}
		return scanner, stored.await()
	}
	skip := at.records
	for record, err := range store.Records[partfile.Record](start, status.Index.Keyed()) {
		switch {
		case err == errGivenUp:
			return err
		case err != nil:
			return f.failure(ctx, status.ID.Map, at.partition, err)
		case skip > 0:
			skip--
			continue
		case record.Partition != at.partition:
			*at = place{partition: record.Partition}
		}
		at.records++
		f.metrics.RecordsRead++
		if err := use(record.Key, record.Value); err != nil {
			return err
		}
	}
	return nil
}

// failure blames an output, unless the reading was called off, or the storage's code or the spill file is at fault.
func (f *fetcher) failure(ctx context.Context, mapID, partition int, err error) error {
	if off := errors.Join(errs.Cause(ctx), f.shuffle.check()); off != nil {
		return off
	}
	if _, ok := errors.AsType[*FetchError](err); ok || isCrash(err) || errors.Is(err, store.ErrSpool) {
		return err
	}
	if corrupt, ok := errors.AsType[*errs.CorruptError](err); ok && corrupt.Partition >= 0 {
		partition, err = corrupt.Partition, corrupt.Err
	}
	return &FetchError{Shuffle: f.shuffle.tracker.shuffle, Map: mapID, Partition: partition, Err: err}
}

// isCrash reports whether a storage has panicked or ended its goroutine.
func isCrash(err error) bool {
	_, panicked := errors.AsType[*errs.PanicError](err)
	return panicked || errors.Is(err, errs.ErrGoexit)
}
