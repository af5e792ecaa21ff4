package main

import (
	"os"
	"sync"
	"time"

	"github.com/cheggaaa/pb/v3"
	"golang.org/x/term"

	"github.com/tungsort/tungsort/table"
)

const (
	redrawEvery = 200 * time.Millisecond // and so a short job shows no bar at all

	wideTerminal   = 72
	narrowTerminal = 44

	showPhase = `{{string . "phase"}} `
	showRate  = ` {{speed . "%s/s" " "}}`
	showTaken = `{{etime .}}`
	showLeft  = ` {{rtime . "%s left" "%s" " "}}`
)

// progress draws one line on a terminal, and wipes it at the end.
type progress struct {
	terminal *os.File // nil to draw nothing
	stop     chan struct{}
	drawing  sync.WaitGroup
}

func newProgress(stderr *os.File, quiet bool) *progress {
	if quiet || terminalWidth(stderr) == 0 {
		return &progress{}
	}
	return &progress{terminal: stderr}
}

// terminalWidth is 0 if f is not a terminal.
func terminalWidth(f *os.File) int {
	width, _, err := term.GetSize(int(f.Fd()))
	if err != nil {
		return 0
	}
	return width
}

// Begin draws nothing while rows may land on the terminal.
func (p *progress) Begin(phase table.Phase) {
	if p.End(); p.terminal == nil || phase.Streams {
		return
	}
	bar := pb.New64(phase.Total).SetWriter(p.terminal)
	bar.Set(pb.Static, true).Set(pb.Bytes, true).Set(pb.CleanOnFinish, true).Set("phase", phase.Name).Start()
	p.stop = make(chan struct{})
	p.drawing.Go(func() {
		for drawn := false; ; drawn = true {
			select {
			case <-time.After(redrawEvery):
				// The last column stays empty, since some terminals wrap on reaching it.
				width, current := max(terminalWidth(p.terminal)-1, 1), phase.Done()
				bar.SetWidth(width).SetTemplateString(layout(width, current, phase.Total)).SetCurrent(current).Write()
			case <-p.stop:
				if drawn {
					bar.Finish().Write()
				}
				return
			}
		}
	})
}

// layout leaves out what a narrow terminal has no room for. The library cuts a line to the width
// only if it has a bar, so with no total there is one of spaces.
func layout(width int, current, total int64) string {
	const bar, blank = `{{bar . "[" "=" ">" " " "]"}}`, `{{bar . " " " " " " " " " "}}`
	switch {
	case current == 0: // as while runs are merged in passes
		return showPhase + showTaken + blank
	case total == 0:
		return showPhase + `{{counters .}}` + showRate + " " + showTaken + blank
	case width >= wideTerminal:
		return showPhase + `{{counters .}} ` + bar + ` {{percent . "%3.0f%%"}}` + showRate + showLeft
	case width >= narrowTerminal:
		return showPhase + `{{counters . "%[1]s"}} {{percent . "%.0f%%"}}` + showRate + showLeft + blank
	}
	return showPhase + `{{percent . "%.0f%%"}}` + showLeft + blank
}

func (p *progress) End() {
	if p.stop != nil {
		close(p.stop)
		p.drawing.Wait()
		p.stop = nil
	}
}
