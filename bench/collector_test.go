package bench

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"wardn/transport/wire"
)

func TestThePeerGetsTheSameEventsInMessagesOfTheSameSize(t *testing.T) {
	traffic := newTraffic(1, testEstate())
	s := traffic.streams[0]
	const mark, events = 3, 1100
	for range mark + events {
		s.record(time.Now(), false)
	}
	for perMessage, want := range map[int][]int{1: slices.Repeat([]int{1}, events), wire.MaxBatchEvents: {500, 500, 100}} {
		cabinet := peerCabinet{stream: s}
		cabinet.prepare(mark, perMessage)
		var sizes []int
		number := mark
		for sent := bytes.NewReader(slices.Concat(cabinet.windows...)); sent.Len() > 0; {
			packet, err := packets.ReadPacket(sent)
			if err != nil {
				t.Fatal(err)
			}
			lines := slices.Collect(strings.Lines(string(packet.Content.(*packets.Publish).Payload)))
			sizes = append(sizes, len(lines))
			for _, line := range lines {
				if number++; !strings.Contains(line, `,id="`+s.event(number).ID.String()) {
					t.Fatalf("event %d is sent as %s", number, line)
				}
			}
		}
		if !slices.Equal(sizes, want) {
			t.Errorf("messages of %v events, want %v", sizes, want)
		}
	}
}
