package osdp

import (
	"testing"

	"wardn/access"
	"wardn/hardware/card"
	"wardn/hardware/card/driver"
	"wardn/hardware/osdp/internal/protocol"
)

func FuzzReply(f *testing.F) {
	f.Add(byte(protocol.ReplyCard), []byte{0, 1, 26, 0, 0x8A, 0x9F, 0x09, 0})
	f.Add(byte(protocol.ReplyCard), []byte{0, 1, 0xFF, 0xFF, 1})
	f.Add(byte(protocol.ReplyKeys), []byte{0, 3, '1', '2', protocol.KeyHash})
	f.Add(byte(protocol.ReplyKeys), []byte{0, 9, '1'})
	f.Add(byte(protocol.ReplyStatus), []byte{})
	f.Fuzz(func(t *testing.T, code byte, data []byte) {
		for _, format := range card.Formats() {
			r := reader{report: driver.NewReporter(driver.Health{})}
			r.Card.Format = format
			r.Present = func(c access.Credential) (access.Decision, error) {
				if err := c.Check(); err != nil || code != protocol.ReplyCard && code != protocol.ReplyKeys {
					t.Fatalf("reply %X presented %v: %v", code, c, err)
				}
				return access.Decision{}, nil
			}
			_ = r.receive(protocol.Frame{Code: code, Data: data})
		}
	})
}
