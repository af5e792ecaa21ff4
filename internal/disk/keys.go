package disk

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"sync/atomic"
)

const (
	keySize = 32
	// maxSealsPerKey is GCM's limit with random nonces. Up to there, the chance that two are equal is negligible.
	maxSealsPerKey = 1 << 32
)

// newCipher draws a key. The nonces are random, since Go allows no other GCM under GODEBUG=fips140=only.
func newCipher() (cipher.AEAD, error) {
	var key [keySize]byte
	defer clear(key[:])
	rand.Read(key[:])
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, fmt.Errorf("encrypt spills: %w", err)
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, fmt.Errorf("encrypt spills: %w", err)
	}
	return aead, nil
}

// A writeKey is the key that seals the next sectors of one space's files. The zero value works.
type writeKey struct {
	aead cipher.AEAD
	left int64 // how many more sectors it may seal
}

// acquire returns a cipher for that many sectors. It draws a new key if the last may not seal them all.
func (k *writeKey) acquire(sectors int64) (cipher.AEAD, error) {
	if k.left < sectors {
		aead, err := newCipher()
		if err != nil {
			return nil, err
		}
		*k = writeKey{aead: aead, left: maxSealsPerKey}
	}
	k.left -= sectors
	return k.aead, nil
}

// retire makes the next sectors have a new key.
func (k *writeKey) retire() { *k = writeKey{} }

// fileKeys records which key has sealed each part of a file. One goroutine at a time calls set, while
// others call at.
type fileKeys struct{ last atomic.Pointer[keyRange] }

// A keyRange lasts from its offset to that of the next. It never changes, so readers need no lock.
type keyRange struct {
	offset   int64
	aead     cipher.AEAD
	previous *keyRange
}

// set makes aead the cipher of everything from offset on.
func (k *fileKeys) set(offset int64, aead cipher.AEAD) {
	last := k.last.Load()
	if last != nil && last.aead == aead {
		return
	}
	for last != nil && last.offset >= offset {
		last = last.previous
	}
	k.last.Store(&keyRange{offset: offset, aead: aead, previous: last})
}

// at returns the cipher of an offset that has been sealed.
func (k *fileKeys) at(offset int64) cipher.AEAD {
	r := k.last.Load()
	for r.offset > offset {
		r = r.previous
	}
	return r.aead
}
