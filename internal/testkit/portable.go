//go:build portable

package testkit

// Portable says whether the build uses, on Linux too, the fallbacks of other systems.
const Portable = true
