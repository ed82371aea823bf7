package bench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"

	"github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"

	"wardn/transport/wire"
)

// publisher is a cabinet as the peer sees it. Its messages are made before a
// round, so that the generator leaves the cores to the peer.
type publisher struct {
	stream  *stream
	conn    net.Conn
	answers *bufio.Reader
	windows []window
}

// window is the messages that a cabinet may send before it has an answer.
type window struct {
	packets  []byte
	messages int
}

// peerEvent has the names of activity's columns, and leaves out what is empty.
type peerEvent struct {
	At              int64     `json:"at"`
	ID              uuid.UUID `json:"id"`
	Tenant          uuid.UUID `json:"tenant_id"`
	Zone            uuid.UUID `json:"zone_id"`
	Cabinet         uuid.UUID `json:"cabinet_id"`
	Door            uuid.UUID `json:"door_id"`
	Reader          uuid.UUID `json:"reader_id,omitzero"`
	Right           uuid.UUID `json:"right_id,omitzero"`
	User            uuid.UUID `json:"user_id,omitzero"`
	CredentialKey   uuid.UUID `json:"credential_key,omitzero"`
	Class           int       `json:"class"`
	ClockTrusted    bool      `json:"clock_trusted"`
	Kind            string    `json:"kind"`
	Reason          string    `json:"reason,omitzero"`
	CredentialType  string    `json:"credential_type,omitzero"`
	CredentialValue string    `json:"credential_value,omitzero"`
}

func dialPublisher(ctx context.Context, address string, s *stream) (*publisher, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	p := &publisher{stream: s, conn: conn, answers: bufio.NewReaderSize(conn, 256)}
	connect := packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: s.ID.String(), CleanStart: true, KeepAlive: math.MaxUint16}
	if _, err = connect.WriteTo(conn); err == nil {
		err = p.expect(packets.CONNACK)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return p, nil
}

func (p *publisher) expect(kind byte) error {
	answer, err := packets.ReadPacket(p.answers)
	if err == nil && answer.Type != kind {
		return fmt.Errorf("the broker answered %s", answer)
	}
	return err
}

// prepare encodes the stream's events after a mark, and counts them.
func (p *publisher) prepare(mark, perMessage int) int {
	var events []peerEvent
	for number := mark + 1; number <= len(p.stream.instants); number++ {
		a := p.stream.event(number)
		events = append(events, peerEvent{
			a.OccurredAt.UnixMicro(), a.ID, a.Tenant, a.Zone, a.Cabinet, a.Door, a.Reader, a.Right, a.User, a.CredentialKey,
			int(a.Class()), a.ClockTrusted, string(a.Kind), string(a.Reason), a.Credential.Type, a.Credential.Value,
		})
	}
	for group := range slices.Chunk(events, min(wire.WindowBatches*perMessage, wire.WindowEvents)) {
		var encoded bytes.Buffer
		messages := 0
		for message := range slices.Chunk(group, perMessage) {
			messages++
			payload, _ := json.Marshal(message) // It holds nothing that can fail.
			publish := packets.Publish{Topic: "events/" + strconv.Itoa(p.stream.Index), QoS: 1, PacketID: uint16(messages), Payload: payload}
			_, _ = publish.WriteTo(&encoded)
		}
		p.windows = append(p.windows, window{encoded.Bytes(), messages})
	}
	return len(events)
}

// publish sends each window in one write, once the broker has acknowledged the one before.
func (p *publisher) publish(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { p.conn.Close() })()
	for _, w := range p.windows {
		if _, err := p.conn.Write(w.packets); err != nil {
			return err
		}
		for range w.messages {
			if err := p.expect(packets.PUBACK); err != nil {
				return err
			}
		}
	}
	p.windows = nil
	return nil
}
