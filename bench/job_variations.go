package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// readJobs set reading an output back beside writing it.
func (l lab) readJobs() (jobs []job) {
	for _, codec := range []partfile.Codec{partfile.None, partfile.LZ4} {
		w := l.teraWrite(codec)
		j := w.job("read/"+codec.String(), w.tungsten(1).named("tungsort, write").asReference(), w.reader())
		j.title += ", and read them back"
		jobs = append(jobs, j)
	}
	return jobs
}

func (w shuffleWrite) reader() side {
	prefix := filepath.Join(w.tempDir(), "written")
	prepare := func(ctx context.Context) (run, error) {
		write, err := w.writer(ctx, 1, prefix)
		if err != nil {
			return nil, err
		}
		if _, err := write(); err != nil {
			return nil, err
		}
		info, err := os.Stat(w.input().path)
		return timing(func() error {
			var size int64
			for record, err := range readOutput(ctx, prefix) {
				if err != nil {
					return err
				}
				size += int64(len(record.Value)) + 1
			}
			if size != info.Size() {
				return errWrongRecords
			}
			return nil
		}), err
	}
	return side{name: "tungsort, read", threads: 1, resident: true, prepare: prepare, check: w.check(prefix)}
}

// hardJobs set inputs that trouble sorters beside random ones.
func (l lab) hardJobs() []job {
	keys := job{name: "hard/keys", title: "sort 2.5 million keys of 99 bytes from memory to an output, 64 MiB", columns: timesAnd()}
	for _, c := range []struct{ shape, name string }{
		{"tera", "random"}, {"sorted", "sorted"}, {"reversed", "reversed"}, {"equal", "all equal"}, {"prefix", "89 shared bytes"},
	} {
		in := l.input(c.shape, 2.5e6)
		keys.inputs = append(keys.inputs, in)
		keys.sides = append(keys.sides, side{
			name: "tungsort, " + c.name, threads: 1, reference: c.shape == "tera", resident: true, twinned: true,
			prepare: func(ctx context.Context) (run, error) { return l.keyWriter(ctx, in, budget/4) },
			check:   lineCheck(in, func(ctx context.Context) lines { return keysOf(readOutput(ctx, l.output())) }, inByteOrder),
		})
	}
	even, hot := l.teraWrite(partfile.None), l.teraWrite(partfile.None)
	hot.hot = true
	return []job{keys, even.job("hard/hot",
		even.tungsten(1).named("tungsort, even partitions").asReference(),
		hot.tungsten(1).named("tungsort, 90% in one partition"))}
}

func (l lab) keyWriter(ctx context.Context, in input, memory int64) (run, error) {
	keys, err := in.load()
	if err != nil {
		return nil, err
	}
	pool, err := pagealloc.NewPool(memory)
	opts := unsafesort.Options{Pool: pool, TempDir: l.tempDir(), Codec: partfile.None, Workers: 1}
	setReadOnce(&opts)
	return timing(func() error {
		s, err := unsafesort.NewKeySorter(ctx, unsafesort.KeyOptions{Options: opts})
		if err != nil {
			return err
		}
		defer s.Close()
		for i := range keys.len() {
			if err := s.Add(0, keys.line(i), nil); err != nil {
				return err
			}
		}
		_, err = s.Commit(ctx, l.output())
		return err
	}), err
}

// tenfoldJobs show whether memory, or the work per GB, grows with the input.
func (l lab) tenfoldJobs() []job {
	pair := func(name, title string, once, tenfold side, inputs ...input) job {
		return job{
			name: "tenfold/" + name, title: title + ", and ten times as many, 256 MiB", inputs: inputs,
			columns: append([]measure{userPerGB}, timesAnd(peakRSS)...),
			cost:    cost{userPerGB, "tungsort, once"},
			sides:   []side{once.named("tungsort, once"), tenfold.named("tungsort, ten times")},
		}
	}
	const teraLine, wordsLine = 100, 9
	shuffling := func(times int) side {
		w := l.teraWrite(partfile.LZ4)
		w.repeats = times - 1
		s := w.tungsten(processThreads)
		s.gigabytes = float64(times) * float64(w.input().count) * teraLine / 1e9
		return s
	}
	command := func(in input, lineSize float64, newRule func() rule, args ...string) side {
		s := l.tungsort(processThreads, in, args...)
		s.check = l.fileCheck(in, newRule)
		s.gigabytes = float64(in.count) * lineSize / 1e9
		return s
	}
	sorting := func(in input) side { return command(in, teraLine, inByteOrder, "sort") }
	counting := func(in input) side { return command(in, wordsLine, countedOnce, "reduce", "--count") }
	tera, moreTera := l.input("tera", 10e6), l.input("tera", 100e6)
	words, moreWords := l.input("words", 50e6), l.input("words", 500e6)
	return []job{
		pair("W2", "shuffle 10 million tera records with lz4", shuffling(1), shuffling(10), tera),
		pair("S1", "sort 10 million tera lines", sorting(tera), sorting(moreTera), tera, moreTera),
		pair("C1", "count 50 million words", counting(words), counting(moreWords), words, moreWords),
	}
}

// budgetJob shows whether a small budget, with its many runs, costs more work or leaves a core idle.
func (l lab) budgetJob() job {
	in := l.input("urls", 10e6)
	within := func(memory int) side {
		return l.tungsortWithin(memory, processThreads, in, "sort").named(fmt.Sprintf("tungsort sort, %d MiB", memory/mib))
	}
	j := l.fileJob("budgets/S2", "sort 10 million urls lines, in 256 MiB and in 24", in, inByteOrder, within(budget), within(24*mib))
	j.columns, j.cost = timesAnd(coresBusy, peakRSS), cost{userTime, j.sides[0].name}
	return j
}

// workerJobs double the workers, up to 16 or the machine's cores.
func (l lab) workerJobs() []job {
	w, in := l.teraWrite(partfile.LZ4), l.input("tera", 10e6)
	var writers, sorters []side
	for workers := 1; workers <= min(16, runtime.NumCPU()); workers *= 2 {
		writers = append(writers, w.tungsten(workers))
		sorters = append(sorters, l.tungsort(workers, in, "sort").named(fmt.Sprint("tungsort sort, ", plural(workers, "worker"))))
	}
	writers[0].reference, sorters[0].reference = true, true
	return []job{
		w.job("workers/W2", writers...),
		l.fileJob("workers/S1", "sort 10 million tera lines, 256 MiB", in, inByteOrder, sorters...),
	}
}
