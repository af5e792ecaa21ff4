package pagepool

import (
	"container/list"
	"sync"
	"sync/atomic"
)

const (
	// cachePart is how much of a pool its caches may fill together.
	cachePart = 8
	// entryMemory is the heap that an entry takes beside its value.
	entryMemory = 192
)

// A Cache keeps values that can be read again, such as the fences of one file, in memory that no account is
// using. The pool drops them as soon as an account needs that. A Cache is safe for concurrent use, and a nil
// one keeps nothing.
type Cache[V any] struct {
	pool *Pool

	// A change takes the pool's lock and then this one, so that a lookup needs only this one.
	mu      sync.RWMutex
	entries map[int64]*cacheEntry[V] // nil once the cache is closed
}

type cacheEntry[V any] struct {
	queued
	value V
}

// queued is what the pool knows of an entry in any of its caches.
type queued struct {
	cache interface{ remove(key int64) }
	key   int64
	size  int64
	used  atomic.Bool // since it last came to the front of the queue
	place *list.Element
}

// NewCache returns an empty cache, which must be closed unless the pool is dropped with it.
func NewCache[V any](p *Pool) *Cache[V] {
	return &Cache[V]{pool: p, entries: map[int64]*cacheEntry[V]{}}
}

// Get returns a value, which must not be changed.
func (c *Cache[V]) Get(key int64) (value V, found bool) {
	if c == nil {
		return value, false
	}
	c.mu.RLock()
	entry := c.entries[key]
	c.mu.RUnlock()
	if entry == nil {
		return value, false
	}
	if !entry.used.Load() { // a store would take the cache line from other cores
		entry.used.Store(true)
	}
	return entry.value, true
}

// Offer keeps a value that takes that many bytes of heap, if the pool has room.
func (c *Cache[V]) Offer(key int64, value V, bytes int) {
	if c == nil {
		return
	}
	p, size := c.pool, int64(bytes+entryMemory)
	p.mu.Lock()
	defer p.mu.Unlock()
	room := min(p.limit/cachePart, p.limit-p.used)
	if c.entries == nil || c.entries[key] != nil || size > room {
		return
	}
	p.shrinkCaches(room - size)
	entry := &cacheEntry[V]{queued: queued{cache: c, key: key, size: size}, value: value}
	entry.place = p.cacheQueue.PushBack(&entry.queued)
	p.cached += size
	p.trimToLimit()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries[key] = entry
}

func (c *Cache[V]) remove(key int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}

// Clear drops all values.
func (c *Cache[V]) Clear() { c.dropAll(false) }

// Close drops all values, and keeps no later ones. It may be called twice.
func (c *Cache[V]) Close() { c.dropAll(true) }

func (c *Cache[V]) dropAll(closing bool) {
	if c == nil {
		return
	}
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range c.entries {
		c.pool.dequeue(&entry.queued)
	}
	clear(c.entries)
	if closing {
		c.entries = nil
	}
}

// shrinkCaches drops the oldest entries until that many bytes are left. One that has been used goes to the
// back of the queue instead, but only once in a call, since lookups go on meanwhile.
func (p *Pool) shrinkCaches(bytes int64) {
	for chances := p.cacheQueue.Len(); p.cached > max(bytes, 0); chances-- {
		entry := p.cacheQueue.Front().Value.(*queued)
		if entry.used.Swap(false) && chances > 0 {
			p.cacheQueue.MoveToBack(entry.place)
			continue
		}
		p.dequeue(entry)
		entry.cache.remove(entry.key)
	}
}

func (p *Pool) dequeue(entry *queued) {
	p.cacheQueue.Remove(entry.place)
	p.cached -= entry.size
}
