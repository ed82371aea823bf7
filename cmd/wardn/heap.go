package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapRoom is the least that the heap may grow by between two collections. Go's
// own rule, the size of what is live, has a small busy server collect 10 times a second.
const heapRoom = 48 << 20

// keepHeapRoom sets the collector's pace now and after each collection, unless GOGC does.
func keepHeapRoom() {
	if os.Getenv("GOGC") != "" {
		return
	}
	// The runtime multiplies its least heap of 4 MiB by the percentage too.
	const leastHeap = 4 << 20
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	debug.SetGCPercent(int(max(100, 100*heapRoom/max(scanned[0].Value.Uint64()+scanned[1].Value.Uint64(), leastHeap))))
	runtime.AddCleanup(new(*byte), func(struct{}) { keepHeapRoom() }, struct{}{})
}

func init() { keepHeapRoom() }
