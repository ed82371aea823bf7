package bench

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net"
	"strconv"

	"github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"

	"wardn/persistence/baseline"
	"wardn/transport/wire"
)

// peerCabinet is a cabinet as the peer sees it. Its messages are made before a
// round and wait for no answer, so the generator leaves the cores to the peer.
type peerCabinet struct {
	stream *stream
	conn   net.Conn
	// windows are what is to be sent, each as much as a cabinet's window holds.
	windows [][]byte
}

func dialPeerCabinet(ctx context.Context, address string, s *stream) (*peerCabinet, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	connect := packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: s.ID.String(), CleanStart: true, KeepAlive: math.MaxUint16}
	if _, err = connect.WriteTo(conn); err == nil {
		_, err = packets.ReadPacket(conn) // After a refusal the broker hangs up.
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &peerCabinet{stream: s, conn: conn}, nil
}

// prepare encodes the stream's events after a mark, and counts them.
func (p *peerCabinet) prepare(mark, perMessage int) int {
	events, perWindow := len(p.stream.instants)-mark, min(wire.WindowBatches*perMessage, wire.WindowEvents)
	message := packets.Publish{Topic: "events/" + strconv.Itoa(p.stream.Index)}
	var window bytes.Buffer
	for n := 1; n <= events; n++ {
		message.Payload = appendLine(message.Payload, p.stream.event(mark+n))
		if n%perMessage == 0 || n == events {
			_, _ = message.WriteTo(&window) // A buffer takes everything.
			message.Payload = message.Payload[:0]
		}
		if n%perWindow == 0 || n == events {
			p.windows = append(p.windows, bytes.Clone(window.Bytes()))
			window.Reset()
		}
	}
	return events
}

// appendLine appends an event in InfluxDB's line protocol, under the names of
// its columns. None of the bench's texts needs an escape.
func appendLine(line []byte, a baseline.Activity) []byte {
	line = fmt.Appendf(line, "%s class=%di,clock_trusted=%t", baseline.PeerTable, a.Class(), a.ClockTrusted)
	text := func(column, value string) {
		if value != "" {
			line = append(line, ","+column+`="`+value+`"`...)
		}
	}
	for i, id := range [len(baseline.PeerIDs)]uuid.UUID{a.ID, a.Tenant, a.Zone, a.Cabinet, a.Door, a.Reader, a.Right, a.User, a.CredentialKey} {
		if id != uuid.Nil {
			text(baseline.PeerIDs[i], id.String())
		}
	}
	text("kind", string(a.Kind))
	text("reason", string(a.Reason))
	text("credential_type", a.Credential.Type)
	text("credential_value", a.Credential.Value)
	return fmt.Appendf(line, " %d\n", a.OccurredAt.UnixNano())
}

func (p *peerCabinet) publish(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { p.conn.Close() })()
	for _, window := range p.windows {
		if _, err := p.conn.Write(window); err != nil {
			return err
		}
	}
	p.windows = nil
	return nil
}
