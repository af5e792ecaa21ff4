// History keeps a year of events in a directory. It writes a file a day, compacts each month into one, changes
// its struct in the middle of July, and prints one user's history.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/partfile"
)

type key struct {
	User string
	At   time.Time
}

// visitV1 is what the program wrote until the change. Nothing that reads needs it.
type visitV1 struct {
	Page   string
	Millis int32
}

type visit struct {
	Path    string `tungsort:"was=Page"`
	Millis  int64
	Country string
}

var keys, visits = tungsort.For[key](), tungsort.For[visit]()

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: history DIR USER")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir, user string, out io.Writer) error {
	var days []string
	for day := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() == 2025; day = day.AddDate(0, 0, 1) {
		days = append(days, filepath.Join(dir, day.Format(time.DateOnly)))
		if err := writeDay(ctx, days[len(days)-1], day); err != nil {
			return err
		}
		if day.AddDate(0, 0, 1).Day() == 1 {
			month := filepath.Join(dir, day.Format("2006-01"))
			if err := cmp.Or(compact(ctx, month, days), printHistory(ctx, out, month, user)); err != nil {
				return err
			}
			days = nil
		}
	}
	return nil
}

func writeDay(ctx context.Context, prefix string, day time.Time) error {
	if day.Before(time.Date(2025, 7, 15, 0, 0, 0, 0, time.UTC)) {
		return tungsort.Write(ctx, prefix, keys, tungsort.For[visitV1](), eventsOf(day, visitV1{"/", 12}), tungsort.WriteOptions{})
	}
	return tungsort.Write(ctx, prefix, keys, visits, eventsOf(day, visit{"/", 9, "FI"}), tungsort.WriteOptions{})
}

func compact(ctx context.Context, month string, days []string) error {
	var files []tungsort.Sorted[key, visit]
	for _, day := range days {
		file, err := tungsort.Open(ctx, day, keys, visits, tungsort.OpenOptions{})
		if err != nil {
			return err
		}
		defer file.Close()
		files = append(files, file)
	}
	err := tungsort.Compact(ctx, month, files, nil, tungsort.WriteOptions{Sync: true})
	for i := 0; i < len(days) && err == nil; i++ {
		err = partfile.Remove(ctx, days[i])
	}
	return err
}

func printHistory(ctx context.Context, out io.Writer, month, user string) error {
	file, err := tungsort.Open(ctx, month, keys, visits, tungsort.OpenOptions{})
	if err != nil {
		return err
	}
	defer file.Close()
	for pair, err := range file.Prefix(ctx, key{User: user}, 1) {
		if err != nil {
			return err
		}
		fmt.Fprintln(out, pair.Key.At.Format(time.DateTime), pair.Value)
	}
	return nil
}
