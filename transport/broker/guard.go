package broker

import (
	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"wardn/transport/wire"
)

// maxKeepalive, in seconds, replaces a longer keepalive or none, so that a dead
// connection is always noticed.
const maxKeepalive = 60

// errDelivered tells mochi not to route a publish. Converting it to an error
// once saves an allocation for each message.
var errDelivered error = packets.CodeSuccessIgnore

// guard is mochi's only hook. It must stay the only one, since mochi allows
// whatever any hook allows.
type guard struct{ mqtt.HookBase }

func sessionOf(client *mqtt.Client) *session { return client.Net.Conn.(*session) }

func (*guard) ID() string { return "guard" }

func (*guard) Provides(event byte) bool {
	switch event {
	case mqtt.OnConnectAuthenticate, mqtt.OnACLCheck, mqtt.OnPublish, mqtt.OnSubscribed, mqtt.OnUnsubscribed:
		return true
	}
	return false
}

func (*guard) OnConnectAuthenticate(client *mqtt.Client, connect packets.Packet) bool {
	s, will := sessionOf(client), client.Properties.Will
	switch {
	case client.ID != s.enrolment.String(): // mochi lets any client take over any id.
		return false
	case connect.Connect.WillFlag && will.TopicName != s.upTopic:
		return false
	case !s.admit():
		return false
	}
	s.leaveLobby()
	// The session delivers the will itself: mochi's skips every hook, and is lost in a panic.
	s.client, s.will, client.Properties.Will = client, will.Payload, mqtt.Will{}
	// A send quota leads mochi into paths that stall or deadlock.
	client.Properties.Props.ReceiveMaximum = 0
	client.State.Inflight.ResetSendQuota(0)
	if keepalive := client.State.Keepalive; keepalive == 0 || keepalive > maxKeepalive {
		client.State.Keepalive, client.State.ServerKeepalive = maxKeepalive, true
	}
	return true
}

func (*guard) OnACLCheck(client *mqtt.Client, topic string, publish bool) bool {
	if publish {
		return topic == sessionOf(client).upTopic
	}
	return topic == sessionOf(client).downTopic
}

// OnPublish runs after the access check. mochi reads each packet into a new
// slice, so the Receiver can own the payload.
func (*guard) OnPublish(client *mqtt.Client, publish packets.Packet) (packets.Packet, error) {
	if s := sessionOf(client); len(publish.Payload) <= wire.MaxUpBytes && s.ctx.Err() == nil {
		s.broker.receiver.Receive(s.enrolment, publish.Payload)
	}
	return publish, errDelivered
}

func (*guard) OnSubscribed(client *mqtt.Client, _ packets.Packet, _ []byte) { noteSubscription(client) }

func (*guard) OnUnsubscribed(client *mqtt.Client, _ packets.Packet) { noteSubscription(client) }

func noteSubscription(client *mqtt.Client) {
	s := sessionOf(client)
	_, subscribed := client.State.Subscriptions.Get(s.downTopic)
	s.subscribed.Store(subscribed)
}
