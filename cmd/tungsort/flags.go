package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tungsort/tungsort/partfile"
)

// flagSet declares flags whose values are checked as they are read, in the order given.
type flagSet struct {
	cmd   *cobra.Command
	flags *pflag.FlagSet
}

func newFlagSet(cmd *cobra.Command) flagSet { return flagSet{cmd, cmd.Flags()} }

// add declares a flag. With no choices, the shell completes its value with nothing.
func (f flagSet) add(name, shorthand, usage string, set func(string) error, choices ...string) {
	f.flags.FuncP(name, shorthand, usage, set)
	f.complete(name, choices, cobra.ShellCompDirectiveNoFileComp)
}

func (f flagSet) complete(name string, choices []string, directive cobra.ShellCompDirective) {
	// This fails only for a flag that was not declared.
	cobra.CheckErr(f.cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, directive)))
}

// toggle declares a flag with no value, which calls set unless it is given as false.
func (f flagSet) toggle(name, usage string, set func()) {
	f.flags.BoolFunc(name, usage, func(value string) error {
		on, err := strconv.ParseBool(value)
		if on {
			set()
		}
		return err
	})
}

func textInto(value *string) func(string) error {
	return func(text string) error {
		if *value = text; text == "" {
			return errors.New("want a name")
		}
		return nil
	}
}

func appendTo[T ~string](values *[]T) func(string) error {
	return func(text string) error {
		*values = append(*values, T(text))
		return nil
	}
}

func sizeInto(size *int64, least int64) func(string) error {
	return func(text string) (err error) {
		if *size, err = units.RAMInBytes(text); err != nil || *size < least {
			return errors.New("want a size such as 64M or 2GiB")
		}
		return nil
	}
}

func countInto[T int | int64](count *T, least, most T) func(string) error {
	return func(text string) error {
		n, err := strconv.ParseInt(text, 10, 64)
		if *count = T(n); err != nil || n < int64(least) || n > int64(most) {
			return fmt.Errorf("want a number from %d to %d", least, most)
		}
		return nil
	}
}

func optionalCountInto(count **int) func(string) error {
	return func(text string) error {
		*count = new(int)
		if countInto(*count, 0, math.MaxInt)(text) != nil {
			return errors.New("want a number from 0 up")
		}
		return nil
	}
}

func delimiterInto(delimiter *string) func(string) error {
	return func(text string) error {
		if *delimiter = strings.ReplaceAll(text, `\t`, "\t"); text == "" {
			return errors.New(`want one character, or \t`)
		}
		return nil
	}
}

func commentInto(prefix *string) func(string) error {
	return func(text string) error {
		switch {
		case text == "":
			return errors.New("want the start of a line, such as #")
		case *prefix != "" && *prefix != text:
			return errors.New("only one prefix can be given")
		}
		*prefix = text
		return nil
	}
}

// rangeInto reads N or FIRST-LAST, and sets to one past the last.
func rangeInto(from, to *int) func(string) error {
	return func(text string) error {
		first, last, isRange := strings.Cut(text, "-")
		if !isRange {
			last = first
		}
		const most = partfile.MaxPartitions - 1
		if countInto(from, 0, most)(first) != nil || countInto(to, *from, most)(last) != nil {
			return errors.New("want a partition such as 3, or a range such as 3-7")
		}
		*to++
		return nil
	}
}
