package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

// Each job's check takes the command's output, and refuses it after any of these changes.
func TestTableChecksRefuseWrongOutputs(t *testing.T) {
	if testkit.Thin() {
		t.Skip("builds the command")
	}
	l := lab{Dir: t.TempDir(), Scale: 0.00005}
	testkit.Must(t, l.open())
	for _, j := range slices.Concat(l.tableJobs(), l.questionJobs(), l.shapeJobs()) {
		t.Run(j.name, func(t *testing.T) {
			for _, in := range j.inputs {
				testkit.Must(t, in.generate())
			}
			testkit.Must(t, emptyDir(l.tempDir()))
			testkit.Must(t, emptyDir(l.outputDir()))
			ours, err := l.start(t.Context(), j, j.sides[len(j.sides)-1])
			testkit.Must(t, err)
			_, err = ours.run(t.Context())
			testkit.Must(t, err)
			right := linesOfInput(t, input{path: l.output()})
			if !passes(t, l, j, map[string][]string{"": right}) {
				t.Fatal("the right output is refused")
			}
			last := len(right) - 1
			wrong := [][]string{
				nil, right[1:], right[:last], slices.Concat(right, right[last:]),
				slices.Concat(right[:last-1], right[last:], right[last-1:last]),
			}
			for i, c := range []byte(right[last]) { // every digit and letter of one row
				if c >= '0' && c <= '9' || c >= 'A' && c <= 'Y' {
					changed := []byte(right[last])
					changed[i] ^= 1
					wrong = append(wrong, slices.Concat(right[:last], []string{string(changed)}))
				}
			}
			for i, output := range wrong {
				if passes(t, l, j, map[string][]string{"": output}) {
					t.Errorf("wrong output %d passes, and ends in %q", i, output[max(0, len(output)-2):])
				}
			}
		})
	}
}

func TestGroupCheckTakesThePeersSpellings(t *testing.T) {
	l := lab{Scratch: t.TempDir()}
	events := source{input: input{path: l.Scratch + "/events"}, format: asJSON}
	testkit.Must(t, os.WriteFile(events.path, []byte(`{"user":{"name":"b"},"ms":1}
{"user":{"name":"\u0062"},"ms":2}
{"user":{"name":"a\""},"ms":4}
`), 0o666))
	testkit.Must(t, emptyDir(l.outputDir()))
	check := l.groupJob("", "", events, msByUser).sides[0].check
	for output, right := range map[string]bool{
		`name,count,sum_ms "a""",1,4 b,2,3`:         true,
		`"name","count","sum_ms" "a""",1,4 "b",2,3`: true,
		`name,count,sum_ms a",1,4 b,2,3`:            false,
		`name,count,sum_ms "a""",1,3 b,2,4`:         false,
		`name,count,sum_ms "a""",2,4 b,1,3`:         false,
		`name,count,sum_ms "a""",1,4 b,1,1 b,1,2`:   false,
		`name,count,sum_ms "a""",1,4 b,2,3 c,0,0`:   false,
		`name,count,sum_ms "a""",1,4 b,2,0.3`:       false,
		`name,count,ms "a""",1,4 b,2,3`:             false,
	} {
		testkit.Must(t, os.WriteFile(l.output(), []byte(strings.ReplaceAll(output, " ", "\n")+"\n"), 0o666))
		if err := check(t.Context()); (err == nil) != right {
			t.Errorf("output %q: error %v", output, err)
		}
	}
}
