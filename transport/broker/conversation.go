package broker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"wardn/transport/wire"
)

const (
	// maxKeepalive, in seconds, replaces a longer keepalive or none, so that a dead
	// connection is always noticed.
	maxKeepalive = 60
	// maxPacket leaves room for what surrounds a payload: topic and properties.
	maxPacket = wire.MaxUpBytes + 1<<10
	version   = 5
)

// errFarewell is a clean DISCONNECT, which discards the will.
var errFarewell = errors.New("the cabinet disconnected")

// read reads the next packet's header into p, and returns its body in a new slice.
func (s *session) read(p *packets.Packet) ([]byte, error) {
	first, err := s.in.ReadByte()
	if err != nil {
		return nil, err
	}
	*p = packets.Packet{ProtocolVersion: version}
	if err := p.FixedHeader.Decode(first); err != nil {
		return nil, err
	}
	if p.FixedHeader.Remaining, _, err = packets.DecodeLength(s.in); err != nil {
		return nil, err
	}
	if p.FixedHeader.Remaining > maxPacket {
		return nil, packets.ErrPacketTooLarge
	}
	body := make([]byte, p.FixedHeader.Remaining)
	_, err = io.ReadFull(s.in, body)
	return body, err
}

// answer writes a packet of some kind, with the method that encodes that kind.
func (s *session) answer(kind byte, encode func(*packets.Packet, *bytes.Buffer) error, p *packets.Packet) error {
	var encoded bytes.Buffer
	p.FixedHeader.Type, p.ProtocolVersion = kind, version
	if err := encode(p, &encoded); err != nil {
		return err
	}
	_, err := s.Write(encoded.Bytes())
	return err
}

// connect answers the CONNECT, and returns nil if the cabinet may stay.
func (s *session) connect() error {
	var hello packets.Packet
	body, err := s.read(&hello)
	if err != nil {
		return err
	}
	if hello.FixedHeader.Type != packets.Connect {
		return packets.ErrProtocolViolationRequireFirstConnect
	}
	if err := hello.ConnectDecode(body); err != nil {
		return err
	}
	if code := s.judge(&hello); code != packets.CodeSuccess {
		_ = s.answer(packets.Connack, (*packets.Packet).ConnackEncode, &packets.Packet{ReasonCode: code.Code}) // The connection ends either way.
		return code
	}
	s.visit.leave()
	keepalive := hello.Connect.Keepalive
	if keepalive == 0 || keepalive > maxKeepalive {
		keepalive = maxKeepalive
	}
	s.will, s.silence = bytes.Clone(hello.Connect.WillPayload), time.Duration(keepalive)*time.Second*3/2
	// Each flag announces a zero: no QoS above 0, no retained messages and no lasting session.
	return s.answer(packets.Connack, (*packets.Packet).ConnackEncode, &packets.Packet{Properties: packets.Properties{
		MaximumQosFlag: true, RetainAvailableFlag: true, SessionExpiryIntervalFlag: true,
		ServerKeepAlive: keepalive, ServerKeepAliveFlag: keepalive != hello.Connect.Keepalive,
	}})
}

func (s *session) judge(hello *packets.Packet) packets.Code {
	switch code, connect := hello.ConnectValidate(), &hello.Connect; {
	case code != packets.CodeSuccess:
		return code
	case hello.ProtocolVersion != version:
		return packets.ErrUnsupportedProtocolVersion
	case connect.WillQos > 0:
		return packets.ErrQosNotSupported
	case connect.WillRetain:
		return packets.ErrRetainNotSupported
	case connect.ClientIdentifier != s.enrolment.String():
		return packets.ErrClientIdentifierNotValid
	case connect.WillFlag && connect.WillTopic != s.upTopic, !s.admit():
		return packets.ErrBadUsernameOrPassword
	}
	return packets.CodeSuccess
}

// converse serves an admitted cabinet, and returns why that ended.
func (s *session) converse() (err error) {
	p := new(packets.Packet)
	for err == nil {
		var body []byte
		if err = s.SetDeadline(time.Now().Add(s.silence)); err == nil {
			body, err = s.read(p)
		}
		if err == nil {
			err = s.handle(p, body)
		}
		*p = packets.Packet{} // An idle connection holds no payload.
	}
	if code, broken := errors.AsType[packets.Code](err); broken && code.Code >= packets.ErrUnspecifiedError.Code {
		p.ReasonCode = code.Code
		_ = s.answer(packets.Disconnect, (*packets.Packet).DisconnectEncode, p) // The connection ends either way.
	}
	return err
}

func (s *session) handle(p *packets.Packet, body []byte) error {
	switch p.FixedHeader.Type {
	case packets.Publish:
		return s.publish(p, body)
	case packets.Subscribe, packets.Unsubscribe:
		return s.subscribe(p, body)
	case packets.Pingreq:
		return s.answer(packets.Pingresp, (*packets.Packet).PingrespEncode, p)
	case packets.Disconnect:
		if len(body) > 0 && body[0] != packets.CodeDisconnect.Code {
			return fmt.Errorf("the cabinet disconnected with reason 0x%02X", body[0])
		}
		return errFarewell
	}
	return packets.ErrProtocolViolation
}

// publish hands on what is on the cabinet's own topic, retained or not. MQTT has
// no way to refuse the rest at QoS 0, so that is dropped.
func (s *session) publish(p *packets.Packet, body []byte) error {
	if p.FixedHeader.Qos > 0 {
		return packets.ErrQosNotSupported
	}
	if err := p.PublishDecode(body); err != nil {
		return err
	}
	if code := p.PublishValidate(0); code != packets.CodeSuccess {
		return code
	}
	if p.TopicName == s.upTopic && len(p.Payload) <= wire.MaxUpBytes && s.ctx.Err() == nil {
		s.broker.receiver.Receive(s.enrolment, p.Payload)
	}
	return nil
}

// subscribe takes a SUBSCRIBE or an UNSUBSCRIBE. Only the cabinet's down topic counts.
func (s *session) subscribe(p *packets.Packet, body []byte) error {
	joins := p.FixedHeader.Type == packets.Subscribe
	decode, validate, kind, encode := p.SubscribeDecode, p.SubscribeValidate, packets.Suback, (*packets.Packet).SubackEncode
	if !joins {
		decode, validate, kind, encode = p.UnsubscribeDecode, p.UnsubscribeValidate, packets.Unsuback, (*packets.Packet).UnsubackEncode
	}
	if err := decode(body); err != nil {
		return err
	}
	if code := validate(); code != packets.CodeSuccess {
		return code
	}
	ack := &packets.Packet{PacketID: p.PacketID, ReasonCodes: make([]byte, len(p.Filters))}
	for i, subscription := range p.Filters {
		if subscription.Filter == s.downTopic {
			s.subscribed.Store(joins)
		} else {
			ack.ReasonCodes[i] = packets.ErrNotAuthorized.Code
		}
	}
	return s.answer(kind, encode, ack)
}
