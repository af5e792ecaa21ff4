module github.com/tungsort/tungsort/bench

go 1.26.0

replace github.com/tungsort/tungsort => ..

require (
	github.com/google/pprof v0.0.0-20260604005048-7023385849c0
	github.com/klauspost/compress v1.21.0
	github.com/lanrat/extsort v1.5.0
	github.com/tungsort/tungsort v0.0.0
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.50.0
)

require (
	github.com/google/btree v1.1.3 // indirect
	github.com/pierrec/lz4/v4 v4.1.35 // indirect
	go.uber.org/goleak v1.3.0 // indirect
	pgregory.net/rapid v1.3.0 // indirect
)
