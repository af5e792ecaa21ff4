package main

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tungsort/tungsort/cmd/tungsort/internal/report"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table"
)

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tungsort",
		Short: "Sort, reduce, join, split, convert and partition files larger than memory",
		Long: `Tungsort sorts, reduces, joins, splits, converts and partitions lines, CSV, TSV,
JSON Lines and Parquet within a memory budget. Rows come out as they went in.`,
		Example: `  tungsort sort -k "Flight Date:time" export.csv -o sorted.csv
  tungsort sort -k shipped -k part sales.parquet -o sorted.parquet
  tungsort reduce -k country --count --sum price sales.csv.gz
  tungsort join -k id --left people.csv cities.csv
  tungsort split -k state -o 'states/{}.csv' sales.csv
  tungsort shuffle -p 16 -o parts book.txt`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	wrapped := fmt.Sprintf(".FlagUsagesWrapped %d", a.textWidth())
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", wrapped))
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().BoolVarP(&a.quiet, "quiet", "q", false, "no progress bar, summary or warnings")
	root.Flags().Bool("version", false, "print the version") // Declared here so that cobra does not claim -v.
	root.AddCommand(a.shuffleCommand(), a.catCommand(), a.inspectCommand())
	root.AddCommand(a.sortCommand(), a.reduceCommand(), a.joinCommand(), a.splitCommand(), a.convertCommand())
	for _, cmd := range root.Commands() {
		cmd.Flags().SortFlags = false
	}
	return root
}

// textWidth is how many columns a chart or help text may take.
func (a *app) textWidth() int { return cmp.Or(terminalWidth(a.stdout), 80) }

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return cmp.Or(info.Main.Version, "(devel)")
}

func (a *app) catCommand() *cobra.Command {
	var from, to int
	cmd := &cobra.Command{
		Use:   "cat PREFIX...",
		Short: "Print the rows of an output",
		Long: `Cat verifies and prints the rows of outputs, partition by partition. PREFIX may
also be the name of any of an output's files.`,
		Example: `  tungsort cat parts
  tungsort cat -p 3-7 monday tuesday`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			a.start()
			return table.Cat(cmd.Context(), a.stdout, prefixesOf(names), from, to)
		},
	}
	newFlagSet(cmd).add("partitions", "p", "print only this `RANGE` of partitions, such as 3 or 3-7, counted from 0", rangeInto(&from, &to))
	return cmd
}

// prefixesOf counts an output once where a pattern such as parts.* has named several of its files.
func prefixesOf(names []string) (prefixes []string) {
	firstName := map[string]string{}
	for _, name := range names {
		prefix := partfile.PrefixOf(name)
		if first, seen := firstName[prefix]; !seen || first == name {
			firstName[prefix], prefixes = name, append(prefixes, prefix)
		}
	}
	return prefixes
}

func (a *app) inspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect PREFIX",
		Short: "Verify an output and chart its partitions",
		Long: `Inspect reads a whole output to verify it, and shows its codec, records, bytes,
skew (the largest partition over the mean) and a chart of partition sizes.`,
		Example: `  tungsort inspect parts
  tungsort inspect --json shuffle_0_3_0.data`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			bar := a.start()
			found, err := report.Inspect(cmd.Context(), args[0], bar.Begin)
			bar.End()
			if err != nil {
				return err
			}
			if asJSON {
				return found.WriteJSON(a.stdout)
			}
			_, err = fmt.Fprint(a.stdout, found.Describe(a.textWidth()))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}
