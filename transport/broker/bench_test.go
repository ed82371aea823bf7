package broker

import (
	"runtime"
	"slices"
	"testing"

	"wardn/transport/client"
	"wardn/transport/internal/pipetest"
	"wardn/transport/wire"
)

// window is how many messages the benchmarks keep in flight.
const window = 256

// BenchmarkUp includes the cabinet's side, as does BenchmarkDown.
func BenchmarkUp(b *testing.B) {
	inbox := pipetest.NewInbox()
	_, site := start(b, inbox)
	c, payload := pipetest.Dial(b, site.Enrol(b), ""), make([]byte, 250)
	stream(b, inbox, func() { pipetest.Check(b, c.Send(payload)) })
}

func BenchmarkDown(b *testing.B) {
	broker, site := start(b, pipetest.NewInbox())
	c, payload := pipetest.Dial(b, site.Enrol(b), ""), make([]byte, 250)
	stream(b, c.Inbox, func() { broker.Send(c.Enrolment, payload) })
}

func stream(b *testing.B, arrivals pipetest.Inbox, send func()) {
	for range window {
		send()
	}
	b.ReportAllocs()
	for b.Loop() {
		send()
		<-arrivals
	}
}

// BenchmarkIdleConnection reports the heap and stack that the broker holds for
// a cabinet that has spoken and been answered.
func BenchmarkIdleConnection(b *testing.B) {
	b.Run("after a heartbeat", func(b *testing.B) { idleAfter(b, 250) })
	// TLS keeps the buffer that its largest record needed.
	b.Run("after a backlog", func(b *testing.B) { idleAfter(b, 64<<10) })
}

func idleAfter(b *testing.B, upBytes int) {
	const cabinets = 1000
	inbox := pipetest.NewInbox()
	broker, site := start(b, inbox)
	up, down := make([]byte, upBytes), make([]byte, 250)
	for range cabinets {
		id := site.Enrol(b)
		bare := pipetest.Connect(b, id)
		bare.Subscribe(b, wire.DownTopic(id.Enrolment))
		for record := range slices.Chunk(appendPublish(nil, wire.UpTopic(id.Enrolment), up), client.RecordBytes) {
			_, err := bare.Write(record)
			pipetest.Check(b, err)
		}
		<-inbox
		broker.Send(id.Enrolment, down)
	}
	// The cabinets' ends stay open, so what closing frees is the broker's alone.
	heap, stack := inUse()
	pipetest.Check(b, broker.Close())
	heapAfter, stackAfter := inUse()
	b.ReportMetric((heap-heapAfter)/cabinets, "heap-B/cabinet")
	b.ReportMetric((stack-stackAfter)/cabinets, "stack-B/cabinet")
	b.ReportMetric(0, "ns/op")
}

func inUse() (heap, stack float64) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc), float64(stats.StackInuse)
}
