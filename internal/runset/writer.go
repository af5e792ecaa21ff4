package runset

import (
	"context"
	"io/fs"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/workers"
)

// A Writer makes a seekable output of one partition from records that come in order, and so need no runs.
type Writer struct {
	encoder *merge.Encoder
	memory  int64
}

// Write commits what fill adds to a writer, unless fill fails. The writer takes at most a quarter of the
// budget, or the least that will do, so that fill can read its inputs in the rest.
func Write(ctx context.Context, config Config, to store.Target, fill func(*Writer) error) (err error) {
	defer func() { err = errs.OnlyOwn(err, fs.ErrExist) }()
	if err := config.Check(); err != nil {
		return err
	}
	layout, planner := config.Layout(), config.planner()
	least := planner.Write(layout.Codec, 0)
	account, ownPool, err := config.openAccount(ctx, pagepool.AccountOptions{Min: least.Memory()})
	if ownPool != nil {
		defer ownPool.Close()
	}
	if err != nil {
		return err
	}
	defer account.Close()
	if err := to.Check(ctx); err != nil {
		return err
	}
	// It cannot spill, so all that it holds is set aside. Otherwise a sorter that fill opens could wait for it.
	usage := account.Usage()
	best := planner.Write(layout.Codec, min(usage.Available, usage.Share)/4)
	if account.AddMin(ctx, best.Memory()-least.Memory()) != nil {
		best = least
	}
	space, err := merge.NewWorkspace(ctx, account, best)
	if err != nil {
		return err
	}
	defer space.Close()
	output, err := run.NewOutputWriter(ctx, to, layout)
	if err != nil {
		return err
	}
	defer output.Close()
	pool := workers.New(planner.Workers, func() {}) // every later wait fails by itself
	encoder := merge.NewEncoder(ctx, pool, space, layout.Format, func(b *store.Batch) error { return output.Write(ctx, b) })
	defer encoder.Close()
	if err := fill(&Writer{encoder: encoder, memory: best.Memory()}); err != nil {
		return err
	}
	if err := encoder.Flush(); err != nil {
		return err
	}
	_, err = output.Commit(ctx, config.Compare)
	return err
}

// Memory is how much of the budget the writer takes.
func (w *Writer) Memory() int64 { return w.memory }

// Add appends a record, and keeps no reference to it. After an error, fill must return that.
func (w *Writer) Add(key, value []byte) error {
	return w.encoder.Add(serde.Record{Key: key, Value: value, Keyed: true})
}
