package merge

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/prefetch"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// leaf is one run in a merge by key.
type leaf struct {
	frame, key []byte // of its first record that has not been popped
	offset     int64  // of that record in the run
	index      int    // among the cursor's runs
	inMemory   bool   // its range is, so its frames stay valid
	source     run.Source
	reader     serde.Reader
}

// contender is a leaf, with its key's code relative to the key that last beat it.
type contender struct {
	code code
	leaf int
}

// tree is a loser tree over the ranges of one partition. Of equal keys, the earliest leaf's wins.
type tree struct {
	compare run.Compare
	inputs  [2]int // whose keys compare is being called with
	leaves  []*leaf
	stop    int         // the leaf that is never popped, or -1
	losers  []contender // node n has children 2n and 2n+1, and leaf i is node len(leaves)+i
	winner  contender   // its base is the key that was popped last
	room    []byte      // holds that key's frame, where its reader has moved on
	kept    []byte      // the same on the heap, for a frame that is too large
}

func (t *tree) clear() {
	t.leaves = t.leaves[:0]
	t.stop = -1
	t.winner = contender{code: exhausted}
}

// stopAt makes the tree end before a leaf's key. That leaf must be the first, so that it wins a tie.
// The bound then costs no comparison of its own for each record.
func (t *tree) stopAt(l *leaf) {
	t.stop = 0
	t.leaves = append(t.leaves, l)
}

func (t *tree) done() bool { return t.winner.code == exhausted || t.winner.leaf == t.stop }

// start plays the first tournament, once each leaf has a key.
func (t *tree) start() {
	if len(t.leaves) > 0 {
		t.losers = slices.Grow(t.losers[:0], len(t.leaves))[:len(t.leaves)]
		t.winner = t.tournament(1)
	}
}

func (t *tree) tournament(node int) contender {
	if i := node - len(t.leaves); i >= 0 {
		if t.compare != nil {
			return contender{later, i}
		}
		return contender{codeAt(t.leaves[i].key, 0), i}
	}
	winner, loser := t.tournament(2*node), &t.losers[node]
	*loser = t.tournament(2*node + 1)
	if loser.code == winner.code {
		return t.breakTie(loser, winner)
	}
	if loser.code < winner.code {
		winner, *loser = *loser, winner
	}
	return winner
}

func (l *leaf) read() error {
	frame, err := l.reader.Next()
	l.frame = nil
	if err == nil && !l.set(frame) {
		err = serde.ErrKeyLength
	}
	return l.source.Locate(err)
}

func (l *leaf) set(frame []byte) (ok bool) {
	l.frame = frame
	l.key, ok = serde.Key(frame)
	return ok
}

// disorder is the error for keys out of order. It reads on to the checksum, in case damage is the cause.
func (l *leaf) disorder() error {
	for {
		if err := l.read(); err == io.EOF {
			return fmt.Errorf("%w: keys are out of order", errs.ErrMismatch)
		} else if err != nil {
			return err
		}
	}
}

// pop returns the winner's frame, which is valid until the next call, and finds the next winner.
func (t *tree) pop() ([]byte, error) {
	l := t.leaves[t.winner.leaf]
	popped, base := l.frame, l.key
	l.offset += int64(len(popped))
	if frame := l.reader.Buffered(); frame != nil {
		// The processor cannot follow as many streams as a merge has.
		prefetch.Ahead(frame)
		if !l.set(frame) {
			return nil, l.source.Locate(serde.ErrKeyLength)
		}
	} else {
		popped = t.keep(l, popped)
		base, _ = serde.Key(popped)
		if err := l.read(); err != nil {
			t.replay(exhausted)
			return popped, unlessEOF(err)
		}
	}
	switch order, c := t.order(base, l, l, 0); {
	case order > 0:
		return nil, l.disorder()
	case order == 0:
		t.winner.code = duplicate // it has beaten the same keys already
	default:
		t.replay(c)
	}
	return popped, nil
}

// keep returns a leaf's frame in memory that outlasts its next read.
func (t *tree) keep(l *leaf, frame []byte) []byte {
	switch {
	case l.inMemory:
		return frame
	case len(frame) <= cap(t.room):
		return append(t.room[:0], frame...)
	}
	t.kept = l.reader.Keep(frame, t.kept)
	return t.kept
}

// popInto appends winners to space, in byte order, for as long as they fit and nothing needs care: no
// read, no long key and no disorder. It is what most records go through, and leaves the others to pop.
//
// If keys are to be distinct, it stops at a frame whose key comes again. It has popped that from the leaf which it
// returns, and has not appended it.
func (t *tree) popInto(space []byte, distinct bool) (_, repeated []byte, from *leaf) {
	const keyAt = serde.HeaderSize + 1
	for !t.done() {
		l := t.leaves[t.winner.leaf]
		rest := l.reader.Rest()
		if len(l.frame) > cap(space)-len(space) || len(rest) < keyAt {
			break
		}
		length, keySize := uint(binary.BigEndian.Uint32(rest)), uint(rest[serde.HeaderSize])
		if length > uint(len(rest)-serde.HeaderSize) || keySize > serde.ShortKey || keySize >= length {
			break
		}
		next, key := rest[:serde.HeaderSize+length], rest[keyAt:keyAt+keySize]
		c, ok := firstColumnCode(l.key, key)
		if !ok {
			var order int
			if order, c = orderBytes(l.key, key, 0); order > 0 {
				break
			}
		}
		popped := l.frame
		l.offset += int64(len(popped))
		l.reader.Skip(next)
		l.frame = next
		l.key = key
		prefetch.Ahead(next)
		if c == duplicate {
			t.winner.code = duplicate // it has beaten the same keys already
		} else {
			t.replay(c)
		}
		if distinct && t.winner.code == duplicate {
			return space, popped, l
		}
		space = append(space, popped...)
	}
	return space, nil, nil
}

// replay takes the winner's leaf, whose key now has code c, up to the root.
func (t *tree) replay(c code) {
	winner, losers := contender{c, t.winner.leaf}, t.losers
	for node := uint(len(losers)+winner.leaf) / 2; node > 0; node /= 2 {
		loser := &losers[node]
		other := *loser
		if other.code == winner.code {
			winner = t.breakTie(loser, winner)
			continue
		}
		// Either side wins as often, so this is written to compile without a branch.
		swap := other.leaf ^ winner.leaf
		if other.code > winner.code {
			swap = 0
		}
		*loser = contender{max(other.code, winner.code), other.leaf ^ swap}
		winner = contender{min(other.code, winner.code), winner.leaf ^ swap}
	}
	t.winner = winner
}

// breakTie plays two contenders of one code. It leaves the loser in node, and returns the winner.
func (t *tree) breakTie(node *contender, challenger contender) contender {
	first, second := min(node.leaf, challenger.leaf), max(node.leaf, challenger.leaf)
	if c := challenger.code; c != duplicate && c != exhausted {
		var order int
		if order, node.code = t.order(t.leaves[first].key, t.leaves[first], t.leaves[second], c.shared()); order > 0 {
			first, second = second, first
		}
	}
	node.leaf = second
	return contender{challenger.code, first}
}

// order compares a key of one leaf with the current key of another, with which it shares from bytes. It
// returns the later one's code relative to the other.
func (t *tree) order(key []byte, of, other *leaf, from int) (int, code) {
	if t.compare != nil {
		t.inputs = [2]int{of.index, other.index}
		if order := t.compare.Keys(key, other.key); order != 0 {
			return order, later
		}
		return 0, duplicate
	}
	return orderBytes(key, other.key, from)
}
