package run

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"sort"

	"github.com/tungsort/tungsort/internal/errs"
)

// The fences of a run in a file form a tree, which is written from the leaves up as the run grows.
// So a run of any size is written with one node per level in memory, and read with one node in all.
const (
	// NodeSize is the most bytes of a node: its level, its fences and a checksum. What a key takes past
	// shortFenceKey does not count, so that a node has room for several fences whatever their keys.
	NodeSize = 4096
	// maxNodeSize does count those bytes. No more than seven such keys fit a node.
	maxNodeSize = NodeSize + 7*maxFenceKey
	// TreeHeap is what writing a tree of up to four levels takes, which is terabytes with short keys.
	TreeHeap = 4 * NodeSize
	// minFenceSize is seven numbers of one byte, and a checksum.
	minFenceSize = 11
)

// Node says where a node lies in its file.
type Node struct {
	Offset int64
	Size   int
}

// A Tree is the fences of one run.
type Tree struct {
	File io.ReaderAt
	Name string // of the file, for errors
	Root Node   // of size 0 if the run is empty

	cache fenceCache
}

// nodeSum covers the node's offset too, so that a node in another's place is found out.
func nodeSum(offset int64, content []byte) uint32 {
	return crc32.Update(uint32(offset), crc32.IEEETable, content)
}

// A TreeWriter builds a tree from fences in order.
type TreeWriter struct {
	// End returns where the file ends, and Append writes a node there.
	End    func() int64
	Append func(node []byte) error

	levels []openNode // leaves first
}

// An openNode is the node of one level that is being filled.
type openNode struct {
	content   []byte
	uncounted int    // bytes of content that do not count towards NodeSize
	base      []byte // the latest long key that is stored in full, whose start later keys can share
	baseAt    int    // where it starts among the fences
}

func (n *openNode) full(f *Fence) bool {
	return len(n.content)-n.uncounted+f.maxSize()+crc32.Size > NodeSize
}

// add appends a fence. A long key shares the start of the base if that leaves a short rest, or else becomes the base.
func (n *openNode) add(f Fence, leaf bool) {
	if len(f.Key) > shortFenceKey {
		if shared := commonPrefix(n.base, f.Key); len(f.Key)-shared <= shortFenceKey {
			f.shared = shared
			f.sharedAt = n.baseAt
		} else {
			keyEnd := len(f.append(n.content, true)) // a leaf's fence ends with its key
			n.baseAt = keyEnd - len(f.Key) - 1
			n.base = append(n.base[:0], f.Key...)
			n.uncounted += len(f.Key) - shortFenceKey
		}
	}
	n.content = f.append(n.content, leaf)
}

// Full reports whether adding the fence would write a node.
func (w *TreeWriter) Full(f *Fence) bool { return len(w.levels) > 0 && w.levels[0].full(f) }

// Add appends a fence.
func (w *TreeWriter) Add(f *Fence) error { return w.add(0, f) }

func (w *TreeWriter) add(level int, f *Fence) error {
	if level == len(w.levels) {
		w.levels = append(w.levels, openNode{content: append(make([]byte, 0, NodeSize), byte(level))})
	}
	if w.levels[level].full(f) {
		if err := w.passUp(level); err != nil {
			return err
		}
	}
	w.levels[level].add(*f, level == 0)
	return nil
}

// passUp writes the open node of a level, adds it to the level above, and starts another.
func (w *TreeWriter) passUp(level int) (err error) {
	var first Fence
	first.parse(w.levels[level].content[1:], level == 0) // the first key of a node is stored in full
	if first.child, err = w.write(level); err != nil {
		return err
	}
	if err := w.add(level+1, &first); err != nil {
		return err
	}
	w.levels[level] = openNode{content: w.levels[level].content[:1]}
	return nil
}

func (w *TreeWriter) write(level int) (Node, error) {
	offset, content := w.End(), w.levels[level].content
	content = binary.BigEndian.AppendUint32(content, nodeSum(offset, content))
	return Node{offset, len(content)}, w.Append(content)
}

// Finish writes the nodes that are open, and returns the root.
func (w *TreeWriter) Finish() (Node, error) {
	if len(w.levels) == 0 {
		return Node{}, nil
	}
	level := 0
	for ; level < len(w.levels)-1; level++ { // passing a node up can add a level
		if err := w.passUp(level); err != nil {
			return Node{}, err
		}
	}
	return w.write(level)
}

// treeCursor walks the fences of a tree.
type treeCursor struct {
	ctx    context.Context
	tree   *Tree
	buffer []byte // of NodeSize bytes, until a larger node moves it to the heap
	node   []byte // all the fences of the current node
	key    []byte // the latest key that was stored in two parts
	rest   []byte // the current leaf's fences that next has not returned
	// following is the stored offset of the next leaf's first block, or 0 at the last leaf.
	following int64
}

// seek moves to the last fence that passed reports true for, or to the first of all. The fences for
// which it is true must come first.
func (c *treeCursor) seek(passed func(*Fence) (bool, error)) error { return c.descend(passed, true) }

// descend is seek. A scan does not cache the leaves that it goes through, which would push out all others.
func (c *treeCursor) descend(passed func(*Fence) (bool, error), cacheLeaf bool) error {
	c.rest = nil
	c.following = 0
	var scratch [NodeSize / minFenceSize]uint16
	for at := c.tree.Root; at.Size > 0; {
		starts, leaf, err := c.load(at, scratch[:0], cacheLeaf)
		if err != nil {
			return err
		}
		fences, err := c.search(starts, leaf, passed)
		if err != nil || leaf {
			c.rest = fences
			return err
		}
		var chosen, sibling Fence
		fences, _ = chosen.parse(fences, false)
		if _, ok := sibling.parse(fences, false); ok {
			c.following = sibling.Offset
		}
		if chosen.child.Size == 0 || chosen.child.Offset >= at.Offset { // or a forged tree could have a cycle
			return c.damaged("a node is out of place")
		}
		at = chosen.child
	}
	return nil
}

// load makes a node the current one, and returns where its fences start. Unless the cache has the node, they
// lie in the cursor's buffer, and their starts in scratch.
func (c *treeCursor) load(at Node, scratch []uint16, cacheLeaf bool) (starts []uint16, leaf bool, err error) {
	if node, found := c.tree.cache.nodes.Get(at.Offset); found {
		c.node = node.fences
		return node.starts, node.leaf, nil
	}
	if at.Size < 1+minFenceSize+crc32.Size || at.Size > maxNodeSize {
		return nil, false, c.damaged("a node has an impossible size")
	}
	if at.Size > len(c.buffer) {
		c.buffer = make([]byte, at.Size)
	}
	if err := c.tree.read(c.ctx, c.buffer[:at.Size], at.Offset); err != nil {
		return nil, false, errs.Locate(err, c.tree.Name, -1)
	}
	content, sum := c.buffer[:at.Size-crc32.Size], c.buffer[at.Size-crc32.Size:]
	if nodeSum(at.Offset, content) != binary.BigEndian.Uint32(sum) {
		c.tree.cache.pages.Clear() // the damage may have come on the way, so the next read asks again
		return nil, false, c.damaged("a node's checksum differs")
	}
	c.node = content[1:]
	starts = scratch
	leaf = content[0] == 0
	var f Fence
	for rest := c.node; len(rest) > 0; {
		starts = append(starts, uint16(len(c.node)-len(rest)))
		after, ok := f.parse(rest, leaf)
		if !ok || f.sharedAt+f.shared > len(c.node) {
			return nil, false, c.damaged("a fence is malformed")
		}
		rest = after
	}
	if cacheLeaf || !leaf {
		c.tree.cache.offer(at, c.node, starts, leaf)
	}
	return starts, leaf, nil
}

// parse reads a fence of the current node, and returns the rest. Its key is valid until the cursor is next used.
func (c *treeCursor) parse(f *Fence, b []byte, leaf bool) (rest []byte) {
	rest, _ = f.parse(b, leaf)
	if f.shared > 0 {
		c.key = append(append(c.key[:0], c.node[f.sharedAt:][:f.shared]...), f.Key...)
		f.Key = c.key
	}
	return rest
}

// search returns the current node's fences from the one on that seek goes to.
func (c *treeCursor) search(starts []uint16, leaf bool, passed func(*Fence) (bool, error)) (_ []byte, err error) {
	var f Fence
	chosen := sort.Search(len(starts)-1, func(i int) bool {
		var ok bool
		if c.parse(&f, c.node[starts[i+1]:], leaf); err == nil {
			ok, err = passed(&f)
		}
		return !ok
	})
	return c.node[starts[chosen]:], err
}

// peek sets f to the next fence, whose key is valid until the cursor is next used, and
// returns what is left of the leaf after it. The caller takes the fence by making that c.rest.
func (c *treeCursor) peek(f *Fence) (rest []byte, err error) {
	if len(c.rest) == 0 {
		wanted := c.following
		if wanted == 0 {
			return nil, io.EOF
		}
		if err := c.descend(func(f *Fence) (bool, error) { return f.Offset <= wanted, nil }, false); err != nil {
			return nil, err
		}
		if f.parse(c.rest, true); f.Offset != wanted || c.following != 0 && c.following <= wanted {
			return nil, c.damaged("the leaves are out of order")
		}
	}
	return c.parse(f, c.rest, true), nil
}

// next sets f to the next fence, or returns io.EOF.
func (c *treeCursor) next(f *Fence) (err error) {
	c.rest, err = c.peek(f)
	return err
}

func (c *treeCursor) damaged(what string) error {
	return errs.Locate(badFences(what), c.tree.Name, -1)
}

func badFences(what string) error { return errs.Corruptf("bad fences: %s", what) }
